"""A zoomed part of the frame, and the same part of a stored view bent to lie on it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.change.encoder import PATCH_PX
from canoseg_ros.change.grids import centres, resized, sample
from canoseg_ros.change.matching import Link
from canoseg_ros.change.results import tight_mask
from canoseg_ros.results import Mask


def _crop(image: Image, grid: tuple[int, ...], positions: Floats) -> Image:
    """The image at (height, width, 2) positions in its patches, supersampled where that shrinks it."""
    pixels = (positions + 0.5) * np.divide(image.shape[1::-1], grid[::-1], dtype=np.float32) - 0.5
    samples = int(np.clip(np.ceil(np.median(np.linalg.norm(np.diff(pixels[::8], axis=1), axis=2)) / 1.3), 1, 5))
    fine = sample(image, cv2.resize(pixels, None, fx=samples, fy=samples))
    return cv2.resize(fine, positions.shape[1::-1], interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, eq=False)
class Window:
    """A rectangle of the frame, in the frame's patches, that is looked at again as `cells` × `cells` patches."""

    corner: Floats  # left and top, from the frame's edge
    size: Floats  # width and height
    cells: int
    frame_grid: tuple[int, ...]

    @classmethod
    def around(cls, patches: Array) -> "Window":
        left, top, width, height = cv2.boundingRect(patches.astype(np.uint8))
        limits = np.array(patches.shape[::-1])
        side = max(1.2 * max(width, height) + 2.5, 5.5)
        size = np.minimum(side, limits)
        corner = np.clip((left + width / 2, top + height / 2) - size / 2, 0, limits - size)
        return cls(corner, size, 10 if side < 9 else 12 if side < 14 else 16, patches.shape)

    def _positions(self, count: int) -> Floats:
        steps = (centres((count, count)) + 0.5) / count
        return (self.corner - 0.5 + steps * self.size).reshape(count, count, 2).astype(np.float32)

    @cached_property
    def _pixels(self) -> Floats:
        return self._positions(self.cells * PATCH_PX)

    def of_map(self, values: Array) -> Floats:
        """A map over the frame's patches, at the window's cells."""
        return sample(values.astype(np.float32), self._positions(self.cells))

    def of_frame(self, image: Image) -> Image:
        return _crop(image, self.frame_grid, self._pixels)

    def of_view(self, image: Image, link: Link) -> Image:
        to_the_edge = np.pad(link.positions, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
        return link.relight.image(_crop(image, link.view_grid, sample(to_the_edge, self._pixels + 1)))

    def cuts(self, pixels: Array) -> bool:
        """Whether a square mask over the window runs along an edge beyond which the frame goes on."""
        goes_on = np.concatenate([self.corner, self.frame_grid[::-1] - self.corner - self.size]) > 0.5
        touches = np.array([pixels[:, 0], pixels[0], pixels[:, -1], pixels[-1]]).mean(1) > 0.1
        return bool((goes_on & touches).any())

    def mask(self, pixels: Array, frame_shape: tuple[int, int]) -> Mask:
        """A square bool mask over the window, in the frame's pixels."""
        scale = np.divide(frame_shape[::-1], self.frame_grid[::-1])
        start = np.minimum(np.rint(self.corner * scale), np.subtract(frame_shape[::-1], 1)).astype(int)
        (left, top), (width, height) = (
            start.tolist(),
            np.rint((self.corner + self.size) * scale - start).clip(1).tolist(),
        )
        # The blur takes the stairs out of an enlarged outline.
        soft = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.7, borderType=cv2.BORDER_REPLICATE)
        return tight_mask(resized(soft, (int(height), int(width))) > 0.5, frame_shape, left, top)
