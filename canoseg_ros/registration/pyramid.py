"""An image at every size, in steps of √2. Keypoints and dense alignment share it."""

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image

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
            cv2.pyrDown(self.levels[k - 2], self.levels[k])


def _placement(level: int) -> tuple[float, float]:
    """Scale and shift. `resize` keeps the image's edges in place, `pyrDown` its first pixel."""
    return STEP**level, (STEP - 1) / 2 * (level % 2)


def image_from_level(level: int) -> Floats:
    """The (3, 3) map of a level's pixels."""
    scale, shift = _placement(level)
    return np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]])
