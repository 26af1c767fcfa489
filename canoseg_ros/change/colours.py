"""Colour, which DINOv2 mostly ignores, compared across changes of exposure, white balance and gamma."""

from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image

BLACK = 12  # added before the logarithm, so that noise in the dark is not a colour
# Two axes of hue, and one of brightness that counts for little, as shade changes it.
AXES = np.array([[1, -0.5, -0.5], [0, 0.87, -0.87], [0.17, 0.17, 0.17]], np.float32).T
MAX_DISTANCE = 0.4


def patch_colours(image: Image, grid: tuple[int, ...]) -> Floats:
    """(patches, 3): the logarithm of each patch's mean colour."""
    return np.log(
        cv2.resize(image, (grid[1], grid[0]), interpolation=cv2.INTER_AREA).reshape(-1, 3) + np.float32(BLACK)
    )


def colour_distances(a: Floats, b: Floats) -> Floats:
    """Between every pair of two sets of patch colours."""
    a, b = a @ AXES, b @ AXES
    squared = a @ (-2 * b.T) + (a * a).sum(1, keepdims=True) + (b * b).sum(1)
    return np.sqrt(squared.clip(0, MAX_DISTANCE**2))


def log_ratio(a: Image, b: Image, shape: tuple[int, int], alike: Array) -> Floats:
    """(height, width, 3) along AXES: how two aligned images differ, beyond what they do on the pixels `alike`."""
    ratio = cv2.GaussianBlur((patch_colours(a, shape) - patch_colours(b, shape)).reshape(*shape, 3), (0, 0), 1) @ AXES
    return ratio - np.median(ratio[alike], axis=0) if alike.any() else ratio


def brightening(ratio: Floats) -> Floats:
    """(height, width): the brightness in a `log_ratio`."""
    return ratio[..., 2] / AXES[:, 2].sum()


def repaint(ratio: Floats) -> Floats:
    """(height, width): the part of a `log_ratio` that light does not explain, which is hue and fine detail."""
    brightness = brightening(ratio)
    return np.hypot(ratio[..., 0], ratio[..., 1]) + 2 * np.abs(brightness - cv2.GaussianBlur(brightness, (0, 0), 3))


@dataclass(frozen=True, eq=False)
class Relight:
    """Takes a stored view's colours to the frame's light."""

    gamma: float
    gains: Floats  # (3,), as logarithms

    @classmethod
    def fit(cls, stored: Floats, live: Floats) -> "Relight":
        """From the colours of matched patches."""
        gamma = float(np.clip((live.std() + 0.02) / (stored.std() + 0.02), 0.7, 1.4))
        return cls(gamma, np.median(live - gamma * stored, axis=0))

    def colours(self, stored: Floats) -> Floats:
        return self.gamma * stored + self.gains

    def image(self, stored: Image) -> Image:
        table: Array = np.exp(self.colours(np.log(np.arange(256.0) + BLACK)[:, None, None])) - BLACK
        return cv2.LUT(stored, table.clip(0, 255).round().astype(np.uint8))
