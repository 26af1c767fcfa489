"""An image at every size, in steps of √2. Keypoints and dense alignment share it."""

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.parallel import kernel

STEP = 2**0.5
SMALLEST_PX = 12


class Pyramid:
    """Level k is STEP**k times smaller than the image. All lie in `pixels`, as BGRA, for a kernel to reach."""

    def __init__(self, bgr: Image) -> None:
        shapes = [bgr.shape[:2]]
        if min(shapes[0]) >= SMALLEST_PX * STEP:
            shapes.append((round(shapes[0][0] / STEP), round(shapes[0][1] / STEP)))
            while min(shapes[-2]) >= 2 * SMALLEST_PX:
                shapes.append(((shapes[-2][0] + 1) // 2, (shapes[-2][1] + 1) // 2))
        starts = np.cumsum([0, *(height * width for height, width in shapes)])
        self.pixels = np.empty(starts[-1], np.int32)
        self.levels = [
            self.pixels[starts[k] : starts[k + 1]].view(np.uint8).reshape(*shape, 4) for k, shape in enumerate(shapes)
        ]
        self.layout = np.array([(starts[k], *shape, *_placement(k)) for k, shape in enumerate(shapes)], float)
        cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA, self.levels[0])
        if len(shapes) > 1:
            cv2.resize(self.levels[0], None, self.levels[1], 1 / STEP, 1 / STEP, cv2.INTER_LINEAR)
        for k in range(2, len(shapes)):
            _halve(self.levels[k - 2], self.levels[k])


@kernel
def _halve(bgra: Array, half: Array) -> None:
    """What `cv2.pyrDown` gives, several times as fast for four channels: along a row, they share one 64-bit sum."""
    height, width = bgra.shape[:2]
    rows, column_sums = bgra.reshape(height, -1), np.empty(4 * (width + 4), np.uint16)
    inner, wide, sums = column_sums[8:], column_sums.view(np.uint64), np.empty(half.shape[1], np.uint64)
    channels = sums.view(np.uint16)
    for y in range(len(half)):
        a, b, c = rows[abs(2 * y - 2)], rows[abs(2 * y - 1)], rows[2 * y]
        d, e = rows[min(2 * y + 1, 2 * (height - y) - 3)], rows[min(2 * y + 2, 2 * (height - y) - 4)]
        for k in range(4 * width):
            inner[k] = a[k] + e[k] + 4 * (b[k] + d[k]) + 6 * c[k]
        wide[0], wide[1], wide[-2], wide[-1] = wide[4], wide[3], wide[-4], wide[-5]
        for x in range(len(sums)):
            near = np.uint64(4) * (wide[2 * x + 1] + wide[2 * x + 3]) + np.uint64(6) * wide[2 * x + 2]
            sums[x] = wide[2 * x] + wide[2 * x + 4] + near
        out = half[y].reshape(-1)
        for k in range(len(out)):
            out[k] = (channels[k] + 128) >> 8


def _placement(level: int) -> tuple[float, float]:
    """Scale and shift. `resize` keeps the image's edges in place, halving its first pixel."""
    return STEP**level, (STEP - 1) / 2 * (level % 2)


def image_from_level(level: int) -> Floats:
    """The (3, 3) map of a level's pixels."""
    scale, shift = _placement(level)
    return np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]])
