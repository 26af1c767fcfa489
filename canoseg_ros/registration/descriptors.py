"""The colour descriptor of a keypoint: pooled gradients, shades and hues, through a two-layer network."""

from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.parallel import kernel
from canoseg_ros.registration.sampling import sample, square_offsets

WEIGHTS = Path(__file__).parents[1] / "weights" / "descriptor.safetensors"
SIDE = 16  # samples across a patch
SPACING_PX = 1.2
CUES = 128 + 64 + 32  # 4×4×8 gradients, 8×8 shades, 4×4×2 hues
LENGTH = 64
ROW = SIDE + 1
SAMPLES = 296  # ROW squared, padded to whole vectors

_OFFSETS = square_offsets(ROW, SAMPLES) * np.float32(SPACING_PX)
_PLACE = np.clip((np.arange(SIDE) + 0.5) / 4 - 0.5, 0, 3)
_FALL = np.exp(-((np.arange(SIDE) - 7.5) ** 2) / (2 * 7.0**2))
_POOL = (np.maximum(1 - abs(_PLACE - np.arange(4)[:, None]), 0) * _FALL).astype(np.float32)  # (bin, sample)


@kernel
def _cues(pixels: Array, height: int, width: int, keypoints: Floats) -> Floats:
    zero, cues = np.float32(0), np.zeros((len(keypoints), CUES), np.float32)
    bgr, scratch = np.empty(3 * SAMPLES, np.float32), np.empty(5 * SAMPLES, np.int32)
    grey, line = np.empty(SAMPLES, np.float32), np.empty(8 * SIDE, np.float32)
    pooled, colours = np.empty(4 * 8 * SIDE, np.float32), np.empty(3 * 4 * ROW, np.float32)
    for i in range(len(keypoints)):
        cos, sin = np.cos(keypoints[i, 2]), np.sin(keypoints[i, 2])
        affine = cos, -sin, keypoints[i, 0], sin, cos, keypoints[i, 1]
        sample(pixels, (0, height, width), affine, _OFFSETS, SAMPLES, scratch, bgr)
        for k in range(SAMPLES):
            grey[k] = (
                np.float32(0.114) * bgr[k]
                + np.float32(0.587) * bgr[SAMPLES + k]
                + np.float32(0.299) * bgr[2 * SAMPLES + k]
            )

        pooled[:] = 0
        for v in range(SIDE):
            for u in range(SIDE):
                k = v * ROW + u
                rising, falling = grey[k + ROW + 1] - grey[k], grey[k + 1] - grey[k + ROW]
                dx, dy = rising + falling, rising - falling
                # A gradient is the sum of one along an axis and one along a diagonal.
                line[u], line[SIDE + u] = max(dx - abs(dy), zero), max(-dx - abs(dy), zero)
                line[2 * SIDE + u], line[3 * SIDE + u] = max(dy - abs(dx), zero), max(-dy - abs(dx), zero)
                dx, dy = dx * np.float32(2**0.5), dy * np.float32(2**0.5)
                line[4 * SIDE + u], line[5 * SIDE + u] = max(min(-dx, -dy), zero), max(min(dx, -dy), zero)
                line[6 * SIDE + u], line[7 * SIDE + u] = max(min(-dx, dy), zero), max(min(dx, dy), zero)
            for row in range(4):
                if _POOL[row, v] > 0:
                    for k in range(8 * SIDE):
                        pooled[row * 8 * SIDE + k] += line[k] * _POOL[row, v]
        total = np.float32(1)
        for row in range(4):
            for direction in range(8):
                for column in range(4):
                    value = zero
                    for u in range(max(4 * column - 2, 0), min(4 * column + 6, SIDE)):
                        value += pooled[np.uint64((row * 8 + direction) * SIDE + u)] * _POOL[column, np.uint64(u)]
                    cues[i, row * 32 + column * 8 + direction], total = value, total + value
        scale = np.float32(128) / total
        for k in range(128):
            cues[i, k] = np.float32(2) * (np.sqrt(cues[i, k] * scale) - np.float32(0.85))

        mean = spread = zero
        for v in range(8):
            for u in range(8):
                k, shade = 2 * v * ROW + 2 * u, zero
                for j, weight in ((0, np.float32(1)), (ROW, np.float32(2)), (2 * ROW, np.float32(1))):
                    shade += weight * (grey[k + j] + np.float32(2) * grey[k + j + 1] + grey[k + j + 2])
                cues[i, 128 + 8 * v + u], mean = shade, mean + shade / np.float32(64)
        for k in range(128, 192):
            spread += (cues[i, k] - mean) * (cues[i, k] - mean)
        scale = np.float32(1 / (np.sqrt(spread / 64) + 4))
        for k in range(128, 192):
            cues[i, k] = (cues[i, k] - mean) * scale

        for c in range(3):  # blocks of 4×4 samples, leaving out the middle row and column
            for row in range(4):
                k = c * SAMPLES + (4 * row + row // 2) * ROW
                for u in range(ROW):
                    colours[(4 * c + row) * ROW + u] = (
                        bgr[k + u] + bgr[k + ROW + u] + bgr[k + 2 * ROW + u] + bgr[k + 3 * ROW + u]
                    )
        for block in range(16):
            k, blue, green, red = block // 4 * ROW + block % 4 * 4 + block % 4 // 2, zero, zero, zero
            for u in range(4):
                blue, green, red = (
                    blue + colours[k + u],
                    green + colours[4 * ROW + k + u],
                    red + colours[8 * ROW + k + u],
                )
            gain = 3 / ((blue + green + red) / 3 + 0.5 * mean + 60)
            cues[i, 192 + 2 * block], cues[i, 193 + 2 * block] = (
                gain * (red - green),
                gain * (0.5 * (red + green) - blue),
            )
    return cues


def patch_cues(bgra: Array, keypoints: Floats) -> Floats:
    """(n, CUES) for rows of x, y and angle. They do not change with the patch's contrast."""
    return _cues(bgra.view(np.int32).ravel(), bgra.shape[0], bgra.shape[1], keypoints)


@cache
def _weights() -> dict[str, Floats]:
    return {name: array.astype(np.float32) for name, array in safetensors.numpy.load_file(WEIGHTS).items()}


def describe(bgra: Array, keypoints: Floats) -> Floats:
    """(n, LENGTH) unit vectors. NumPy does the two products, so that registration runs without torch."""
    weights = _weights()
    hidden = patch_cues(bgra, keypoints) @ weights["hidden"]
    hidden += weights["bias"]
    vectors = np.maximum(hidden, 0, out=hidden) @ weights["out"]
    vectors += weights["centre"]
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
