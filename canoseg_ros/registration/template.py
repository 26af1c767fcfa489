"""A face's print at the sizes that alignment and segmentation use."""

from functools import cache, lru_cache

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.registration.alignment import CELL_PX, CONTRAST, cut_cells

SKETCH_CELLS = 18
SKETCH_BYTES = 14_576  # of the largest grid, 2 × 9


def _grid(aspect: float, cells: float) -> tuple[int, int]:
    """Rows and columns of about this many nearly square cells, on something `aspect` times as wide as high."""
    few = max(round(np.sqrt(cells / max(aspect, 1 / aspect))), 2)
    many = max(round(cells / few), few)
    return (few, many) if aspect > 1 else (many, few)


def _shrink(bgra: Array, rows: int, columns: int) -> Array:
    """The print as `cut_cells` takes it, and as soft as a level of a frame's pyramid."""
    size = (CELL_PX * columns + 2, CELL_PX * rows + 2)
    return cv2.GaussianBlur(cv2.resize(bgra, size, interpolation=cv2.INTER_AREA), (3, 3), 0.6)


def sketch_of(bgra: Array) -> tuple[Array, Array]:
    """The print in a few cells and then in four times as many, as SKETCH_BYTES; and the rows and columns of the few."""
    rows, columns = _grid(bgra.shape[1] / bgra.shape[0], SKETCH_CELLS)
    pixels = np.concatenate([_shrink(bgra, k * rows, k * columns).ravel() for k in (1, 2)])
    return np.pad(pixels, (0, SKETCH_BYTES - len(pixels))), np.array([rows, columns])


class Template:
    """A rectified print. Alpha is zero where the photo shows no face."""

    def __init__(self, bgra: Array) -> None:
        self.bgra, self.aspect = bgra, bgra.shape[1] / bgra.shape[0]
        self.resized = cache(lambda size: cv2.resize(bgra, size, interpolation=cv2.INTER_AREA))
        half = self.resized(((bgra.shape[1] + 1) // 2, (bgra.shape[0] + 1) // 2))

        @lru_cache(6)
        def cut(rows: int, columns: int) -> tuple[Floats, Floats]:
            small = CELL_PX * rows * 1.5 < half.shape[0] and CELL_PX * columns * 1.5 < half.shape[1]
            return cut_cells(_shrink(half if small else bgra, rows, columns))

        self._cut = cut

    def cells(self, rung: int, aspect: float | None = None) -> tuple[Floats, Floats]:
        """Patterns and facts of about 2**rung cells, which are nearly square where the face appears with `aspect`."""
        own = self.aspect
        squeeze = 1.6 ** round(np.log((aspect or own) / own) / np.log(1.6))  # in steps, so that cuts are reused
        return self._cut(*_grid(own * squeeze, 2**rung))

    def contrast(self, share: float) -> float:
        """The contrast, in grey levels, that this share of the print stays under."""
        return float(np.quantile(self.cells(7)[1][:, CONTRAST], share))
