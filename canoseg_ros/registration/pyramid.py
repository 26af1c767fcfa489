"""An image at every size, in steps of √2. Keypoints and dense alignment share it."""

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image

STEP = 2**0.5
SMALLEST_PX = 12


class Pyramid:
    """Level k is STEP**k times smaller than the image. All lie in `pixels`, so that one kernel can reach any."""

    def __init__(self, bgr: Image) -> None:
        shapes = [bgr.shape[:2]]
        if min(shapes[0]) >= SMALLEST_PX * STEP:
            shapes.append((round(shapes[0][0] / STEP), round(shapes[0][1] / STEP)))
            while min(shapes[-2]) >= 2 * SMALLEST_PX:
                shapes.append(((shapes[-2][0] + 1) // 2, (shapes[-2][1] + 1) // 2))
        starts = np.cumsum([0, *(3 * height * width for height, width in shapes)])
        self.pixels = np.empty(starts[-1], np.uint8)
        self.levels = [self.pixels[starts[k] : starts[k + 1]].reshape(*shape, 3) for k, shape in enumerate(shapes)]
        self.layout = np.array([(starts[k], *shape, *_placement(k)) for k, shape in enumerate(shapes)], float)
        self.levels[0][:] = bgr
        if len(shapes) > 1:
            cv2.resize(self.levels[0], None, self.levels[1], 1 / STEP, 1 / STEP, cv2.INTER_LINEAR)
        for k in range(2, len(shapes)):
            cv2.pyrDown(self.levels[k - 2], self.levels[k])

    def rectify(self, image_from_grid: Floats, size: tuple[int, int]) -> Image:
        """Resample the image onto a grid of (width, height), from the level that matches its spacing."""
        depth = image_from_grid[2] @ (size[0] / 2, size[1] / 2, 1)
        area = abs(np.linalg.det(image_from_grid) / depth**3)
        level = min(round(np.log2(max(area, 1))), len(self.levels) - 1)
        homography = np.linalg.solve(image_from_level(level), image_from_grid)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(self.levels[level], homography, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _placement(level: int) -> tuple[float, float]:
    """Scale and shift. `resize` keeps the image's edges in place, `pyrDown` its first pixel."""
    return STEP**level, (STEP - 1) / 2 * (level % 2)


def image_from_level(level: int) -> Floats:
    """The (3, 3) map of a level's pixels."""
    scale, shift = _placement(level)
    return np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]])
