"""What change detection returns."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from canoseg_ros.arrays import Array
from canoseg_ros.results import Mask

Kind = Literal["added", "removed"]
UNCHANGED, NOT_COMPARABLE, REMOVED, ADDED = 0, 85, 170, 255  # far apart, so that a viewer shows them


@dataclass(frozen=True, eq=False)
class Finding:
    """What a method makes of one spot."""

    kind: Kind
    score: float  # 0 to 1
    mask: Mask  # of a removed object: where it would be in this frame


@dataclass(frozen=True, eq=False)
class Change(Finding):
    """One object that appeared or vanished since T1."""

    instance: str  # the known instance that it lies on; empty if there is none
    spots: dict[int, tuple[float, float]]  # stored view -> the mask's centre there, in shares of its width and height


@dataclass(frozen=True, eq=False)
class ChangeReport:
    """The verdict on one frame."""

    status: Literal["compared", "other_place"]
    comparable: float  # the share of the frame that T1 saw
    changes: tuple[Change, ...]  # the surest first
    judged: Array  # (height, width) bool: T1 saw this pixel, and it is on a watched instance

    def labels(self) -> Array:
        """A frame-sized uint8 image of UNCHANGED, NOT_COMPARABLE, REMOVED and ADDED."""
        image = np.where(self.judged, np.uint8(UNCHANGED), np.uint8(NOT_COMPARABLE))
        for change in sorted(self.changes, key=lambda change: change.kind == "added"):
            image[change.mask.window][change.mask.pixels] = ADDED if change.kind == "added" else REMOVED
        return image


def tight_mask(pixels: Array, frame_shape: tuple[int, int], left: int = 0, top: int = 0) -> Mask:
    """The Mask of a bool crop whose first pixel is at `left`, `top`."""
    x, y, width, height = cv2.boundingRect(pixels.astype(np.uint8))
    return Mask(pixels[y : y + height, x : x + width], left + x, top + y, frame_shape)
