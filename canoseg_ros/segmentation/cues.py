"""What the visibility network sees: the photo and the frame, both rectified to the face, and how they differ."""

import numpy as np

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.parallel import kernel

SIDE = 64
AREA = SIDE**2
CHANNELS = 10
_LOG = np.log(np.arange(256, dtype=np.float32) + 16)


@kernel
def _local_mean(plane: Floats, reach: int) -> Floats:
    """The box blur of a flat SIDE×SIDE map, mirrored at its edges."""
    mean, row, share = np.zeros(AREA, np.float32), np.empty(SIDE + 2 * reach, np.float32), 1 / (2 * reach + 1) ** 2
    for y in range(SIDE):
        row[:] = 0
        for near in range(y - reach, y + reach + 1):
            start = SIDE * min(abs(near), 2 * SIDE - 2 - near)
            for x in range(SIDE):
                row[np.uint64(reach + x)] += plane[np.uint64(start + x)] * np.float32(share)
        for k in range(reach):
            row[k], row[-1 - k] = row[2 * reach - k], row[k - 1 - 2 * reach]
        for shift in range(2 * reach + 1):
            for x in range(SIDE):
                mean[np.uint64(y * SIDE + x)] += row[np.uint64(shift + x)]
    return mean


@kernel
def appearance_cues(photo: Image, seen: Image) -> Floats:
    """(SIDE, SIDE, CHANNELS) from two SIDE×SIDE images. Channel 0 is their local correlation; depth is left empty."""
    cues, products = np.zeros((AREA, CHANNELS), np.float32), np.zeros((3, AREA), np.float32)
    expected, found = np.empty((2, 3, AREA), np.float32)
    for c in range(3):
        for y in range(SIDE):
            for x in range(SIDE):
                expected[c, y * SIDE + x], found[c, y * SIDE + x] = _LOG[photo[y, x, c]], _LOG[seen[y, x, c]]
        around_expected, around_found = _local_mean(expected[c], 3), _local_mean(found[c], 3)
        for k in range(AREA):
            a, b = expected[c, k] - around_expected[k], found[c, k] - around_found[k]
            products[0, k] += a * a
            products[1, k] += b * b
            products[2, k] += a * b
    own, other, shared = _local_mean(products[0], 2), _local_mean(products[1], 2), _local_mean(products[2], 2)
    weights, floor = products[0], np.float32(3e-4)
    for k in range(AREA):
        cues[k, 0] = shared[k] / np.sqrt((own[k] + floor) * (other[k] + floor))
        cues[k, 1] = np.float32(0.5) * np.log((other[k] + floor) / (own[k] + floor))
        weights[k] = max(cues[k, 0], np.float32(0.1)) ** 4
    for c in range(3):  # The light's colour is read where the prints agree, as an occluder may cover most of the face.
        light = total = mean = np.float32(0)
        for k in range(AREA):
            light += weights[k] * (found[c, k] - expected[c, k])
            total, mean = total + weights[k], mean + found[c, k] / np.float32(AREA)
        for k in range(AREA):
            cues[k, 2 + c] = np.float32(2.5) * (found[c, k] - expected[c, k] - light / total)
            cues[k, 5 + c] = np.float32(1.5) * (found[c, k] - mean)
    return cues.reshape(SIDE, SIDE, CHANNELS)


def add_depth(cues: Floats, height: Floats, measured: Floats) -> None:
    """Fill in each pixel's height above the face's plane, in units of the depth sensor's tolerance."""
    cues[..., 8], cues[..., 9] = 2 * np.tanh(height / 2) * measured, measured
