"""The robot's own parts in its camera's view, such as a gripper. They are not the place, nor is what they hold."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy import ndimage

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.change.grids import SQUARE, grown

SAME = 0.7  # the cosine above which two patches show the same thing


@dataclass(frozen=True, eq=False)
class Rig:
    patches: Array  # (rows, columns) bool
    features: Floats  # of those patches

    @classmethod
    def find(cls, views: list[Floats], grids: list[tuple[int, ...]]) -> "Rig":
        """What reaches in from the border and stays put while the place moves. It takes three distinct views."""
        grid, votes = grids[0], []
        for a, b in combinations([view for view, other in zip(views, grids, strict=True) if other == grid][:6], 2):
            similarity = a @ b.T
            still = (similarity.argmax(1) == np.arange(len(a))) & (similarity.diagonal() > SAME)
            if still.mean() < 0.4:
                votes.append(still.reshape(grid))
        patches = np.zeros(grid, bool)
        if len(votes) >= 3:
            agreed = cv2.medianBlur((np.mean(votes, axis=0) > 0.6).astype(np.uint8), 3)
            solid = cv2.morphologyEx(agreed, cv2.MORPH_OPEN, SQUARE.astype(np.uint8)) > 0
            parts, count = ndimage.label(ndimage.binary_propagation(patches, mask=solid, border_value=1))
            for part in (parts == number for number in range(1, count + 1)):
                # Wood grain or a plain wall stays put too when the camera slides along it, but it has no outline.
                around = views[0][(grown(part, 3) & ~grown(part)).ravel()]
                if len(around) and np.median((around @ views[0][part.ravel()].T).max(1)) < SAME:
                    patches |= part
        return cls(patches, views[0][patches.ravel()])

    def in_frame(self, features: Floats, grid: tuple[int, ...]) -> Array:
        """The rig's patches, unless this frame comes from a camera that does not see it."""
        possible = grid == self.patches.shape and self.patches.any()
        if possible and np.median((features[self.patches.ravel()] * self.features).sum(1)) > SAME:
            return self.patches
        return np.zeros(grid, bool)
