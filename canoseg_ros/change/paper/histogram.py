"""The paper's comparative method (section 4.3): the Pearson correlation of RGB histograms."""

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.change.paper.patches import Patches

BINS = 8  # per channel


def _histogram(pixels: Array) -> Floats:
    """Of (n, 3) pixels, channel after channel, centred and of unit length: a product of two is their correlation."""
    counts = np.bincount((pixels // (256 // BINS) + np.arange(3) * BINS).ravel(), minlength=3 * BINS)
    centred = counts - counts.mean()
    return centred / max(np.linalg.norm(centred), 1e-9)


class Histograms:
    def __init__(self, regions: dict[int, Array]) -> None:
        """`regions` has each instance's (n, 3) pixels in T1."""
        self._stored = {number: _histogram(pixels) for number, pixels in regions.items()}

    def likeness(self, number: int, patches: Patches) -> Floats:
        pairs = zip(patches.pixels, patches.solid, strict=True)
        return np.array([_histogram(pixels[solid]) @ self._stored[number] for pixels, solid in pairs])
