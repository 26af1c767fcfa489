"""Oriented blobs and saddles of one pyramid level: the peaks of the Hessian's determinant."""

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.parallel import kernel

BLUR_PX = 1.1
NEIGHBOURHOOD_PX = 20
FAINTEST = 0.02  # a peak of under one grey level
DIRECTIONS = 24
REACH_PX = 5  # of the gradients that orient a keypoint
_OFFSETS = np.arange(-REACH_PX, REACH_PX + 1)
_WINDOW = np.exp(-(_OFFSETS**2 + _OFFSETS[:, None] ** 2) / (2 * 2.8**2)).astype(np.float32)


@kernel
def _peaks(grey: Floats, where: Array) -> Floats:
    """Rows of x, y, strength, and the strength of the strongest peak nearby, inside a mask of any size."""
    height, width = grey.shape
    response = np.zeros((height, width), np.float32)
    for y in range(1, height - 1):
        above, row, below, out = grey[y - 1], grey[y], grey[y + 1], response[y, 1:]
        for x in range(width - 2):
            twice = row[x + 1] + row[x + 1]
            cross = np.float32(0.25) * (above[x] - above[x + 2] - below[x] + below[x + 2])
            out[x] = abs((row[x] + row[x + 2] - twice) * (above[x + 1] + below[x + 1] - twice) - cross * cross)
    peaks = np.empty((height * width // 4 + 1, 4), np.float32)
    strongest = np.zeros((height // NEIGHBOURHOOD_PX + 1, width // NEIGHBOURHOOD_PX + 1), np.float32)
    is_peak, count = np.zeros(width, np.bool_), 0
    for y in range(3, height - 3):
        above, row, below = response[y - 1], response[y], response[y + 1]
        for x in range(width - 2):
            sides = max(max(row[x], row[x + 2]), max(above[x + 1], below[x + 1]))
            corners = max(max(above[x], above[x + 2]), max(below[x], below[x + 2]))
            is_peak[x] = row[x + 1] > max(max(sides, corners), np.float32(FAINTEST))
        for x in range(3, width - 3):
            if is_peak[x - 1]:
                peak = row[x]
                peaks[count, 0] = x + 0.5 * (row[x + 1] - row[x - 1]) / (2 * peak - row[x - 1] - row[x + 1])
                peaks[count, 1] = y + 0.5 * (below[x] - above[x]) / (2 * peak - above[x] - below[x])
                peaks[count, 2] = peak
                cell = y // NEIGHBOURHOOD_PX, x // NEIGHBOURHOOD_PX
                strongest[cell] = max(strongest[cell], peak)
                count += 1
    kept, down, across = 0, len(where) / height, where.shape[1] / width
    for i in range(count):
        u, v = peaks[i, 0] + 0.5, peaks[i, 1] + 0.5
        if where[int(v * down), int(u * across)]:
            peaks[kept, 0], peaks[kept, 1], peaks[kept, 2] = peaks[i, 0], peaks[i, 1], peaks[i, 2]
            peaks[kept, 3] = max(strongest[int(v) // NEIGHBOURHOOD_PX, int(u) // NEIGHBOURHOOD_PX], peaks[kept, 2])
            kept += 1
    return peaks[:kept]


@kernel
def _orient(grey: Floats, peaks: Floats, second_share: float) -> Floats:
    """Rows of x, y and angle: the main gradient direction, and the next if it is `second_share` as strong."""
    height, width = grey.shape
    oriented, count = np.empty((2 * len(peaks), 3), np.float32), 0
    votes, smooth = np.empty(DIRECTIONS + 1, np.float32), np.empty(DIRECTIONS, np.float32)
    for i in range(len(peaks)):
        cx, cy = int(peaks[i, 0] + 0.5), int(peaks[i, 1] + 0.5)
        votes[:] = 0
        for y in range(max(cy - REACH_PX, 1), min(cy + REACH_PX + 1, height - 1)):
            for x in range(max(cx - REACH_PX, 1), min(cx + REACH_PX + 1, width - 1)):
                dx, dy = grey[y, x + 1] - grey[y, x - 1], grey[y + 1, x] - grey[y - 1, x]
                ratio = abs(dy) / (abs(dx) + abs(dy) + np.float32(1e-6)) - np.float32(0.5)
                turn = np.float32(0.125) + ratio * (np.float32(0.3125) - np.float32(0.25) * ratio * ratio)  # ≈ atan
                turn = np.float32(0.5) - turn if dx < 0 else turn
                place = (np.float32(1) - turn if dy < 0 else turn) * np.float32(DIRECTIONS)
                low = min(int(place), DIRECTIONS - 1)
                weight = np.sqrt(dx * dx + dy * dy) * _WINDOW[y - cy + REACH_PX, x - cx + REACH_PX]
                upper = weight * (place - np.float32(low))
                votes[low] += weight - upper
                votes[low + 1] += upper
        votes[0] += votes[DIRECTIONS]
        for k in range(DIRECTIONS):
            near = votes[(k + DIRECTIONS - 1) % DIRECTIONS] + votes[(k + 1) % DIRECTIONS]
            smooth[k] = 6 * votes[k] + 4 * near + votes[(k + DIRECTIONS - 2) % DIRECTIONS] + votes[(k + 2) % DIRECTIONS]
        best = second = first_angle = second_angle = 0.0
        for k in range(DIRECTIONS):
            before, here, after = smooth[k - 1], smooth[k], smooth[(k + 1) % DIRECTIONS]
            if here > before and here >= after:
                angle = (k + 0.5 * (after - before) / (2 * here - before - after)) * 2 * np.pi / DIRECTIONS
                if here > best:
                    best, first_angle, second, second_angle = here, angle, best, first_angle
                elif here > second:
                    second, second_angle = here, angle
        for rank in range(1 + int(second > second_share * best)):
            oriented[count, 0], oriented[count, 1] = peaks[i, 0], peaks[i, 1]
            oriented[count, 2] = second_angle if rank else first_angle
            count += 1
    return oriented[:count]


def find_keypoints(
    bgra: Array, most: int, where: Array | None = None, second_share: float = 1.0, everywhere: bool = False
) -> Floats:
    """(n, 3) rows of x, y and angle, at the `most` best peaks. `where` is a bool mask over the image, of any size.

    `everywhere` adds the best peak of every neighbourhood, however faint: it may be all that a plain face has.
    """
    grey = cv2.GaussianBlur(cv2.cvtColor(bgra, cv2.COLOR_BGRA2GRAY).astype(np.float32), (7, 7), BLUR_PX)
    peaks = _peaks(grey, np.ones((1, 1), bool) if where is None else where)
    if len(peaks) > most:
        rank = peaks[:, 2] / np.sqrt(peaks[:, 3])
        peaks = peaks[(rank > np.partition(rank, -most - 1)[-most - 1]) | (everywhere & (peaks[:, 2] == peaks[:, 3]))]
    return _orient(grey, peaks, second_share)
