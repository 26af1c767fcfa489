"""A face's print at the sizes that alignment and segmentation use."""

from functools import cache

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.registration.alignment import CELL_PX, cut_cells

SKETCH_CELLS = 80


def cell_grid(bgra: Array, cells: float) -> tuple[int, int]:
    """Columns and rows of about this many nearly square cells."""
    aspect = max(bgra.shape[:2]) / min(bgra.shape[:2])
    few = max(round(np.sqrt(cells / aspect)), 2)
    many = max(round(cells / few), few)
    return (many, few) if bgra.shape[1] > bgra.shape[0] else (few, many)


def shrink(image: Array, size: tuple[int, int]) -> Array:
    """Resize to (width, height), as soft as a level of a frame's pyramid."""
    return cv2.GaussianBlur(cv2.resize(image, size, interpolation=cv2.INTER_AREA), (3, 3), 0.6)


def sketch_of(bgra: Array) -> Array:
    """The print in at most SKETCH_CELLS cells. Its half is whole cells too."""
    columns, rows = cell_grid(bgra, 18)
    return shrink(bgra, (2 * CELL_PX * columns, 2 * CELL_PX * rows))


class Template:
    """A rectified print. Alpha is zero where the photo shows no face."""

    def __init__(self, bgra: Array) -> None:
        self.bgra = bgra
        self.resized = cache(lambda size: cv2.resize(bgra, size, interpolation=cv2.INTER_AREA))
        self._cells: dict[int, tuple[Floats, Floats]] = {}

    def cells(self, rung: int) -> tuple[Floats, Floats]:
        """Patterns and facts of about 2**rung cells."""
        if rung not in self._cells:
            columns, rows = cell_grid(self.bgra, 2**rung)
            self._cells[rung] = cut_cells(shrink(self.bgra, (CELL_PX * columns, CELL_PX * rows)))
        return self._cells[rung]
