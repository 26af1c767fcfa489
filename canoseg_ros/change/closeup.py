"""The second look: one suspect, zoomed, beside what T1 shows there."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.change.colours import colour_distances, patch_colours
from canoseg_ros.change.grids import blob_at, border_share, centres, grown, pooled, resized_mask, squared_distances
from canoseg_ros.change.matching import Match, firmness
from canoseg_ros.change.outline import cut_out
from canoseg_ros.change.results import Finding
from canoseg_ros.change.suspects import Suspect
from canoseg_ros.change.window import Window

POOLING = 0.3
ENOUGH, SOFTNESS = 0.82, 0.08  # the evidence that scores 0.5, and how much more scores 0.73


@dataclass(frozen=True, eq=False)
class Closeup:
    """A suspect's two crops: first the one that should hold the object, which is T1's for a removal."""

    suspect: Suspect
    window: Window
    crops: list[Image]

    def judge(self, features: Floats, match: Match, frame_shape: tuple[int, int]) -> Finding | None:
        """Outline the object and score it, from the crops' (2, cells, cells, channels) features."""
        grid = features.shape[1:3]
        cells, others = (pooled(each, POOLING) for each in features)
        firm = float(firmness(self.suspect.link.support[self.suspect.patches].mean()))
        detour = np.minimum(squared_distances(centres(grid), centres(grid)) / (5 - 2 * firm) ** 2, 1)
        colours = colour_distances(*(patch_colours(crop, grid) for crop in self.crops))
        likeness = cells @ others.T - (0.06 + 0.24 * firm) * detour - (0.3 + 0.4 * firm) * colours
        strange = 1 - likeness.max(1).reshape(grid)
        belief, blob = _belief(cells, strange, self.window.of_map(self.suspect.patches))
        pixels = cut_out(self.crops[0], belief)
        inner = resized_mask(pixels, grid)
        ring = grown(inner, 3) & ~grown(inner)
        if not ring.any():
            return None

        added = self.suspect.kind == "added"
        anywhere = match.novelty_anywhere if added else self.suspect.link.missing_anywhere
        contrast = strange[inner].mean() - np.median(strange[ring])
        evidence = (
            self.window.of_map(anywhere)[inner].mean()  # it is like nothing at the other time,
            + 0.35 * (self.suspect.promise + contrast)  # it stood out in both looks,
            + 0.55 * (1 - (cells[inner.ravel()] @ cells[ring.ravel()].T).max(1).mean())  # it is a thing of its own,
            - 0.2 * (1 - (inner & blob).sum() / (inner | blob).sum())  # colours and features agree on its outline,
            - 0.7 * border_share(pixels)  # much of it is in view,
            - 0.4 * (1 - self.window.of_map(match.seen)[inner].mean())  # T1 saw the spot,
            + 0.07 * np.log(min(self.window.of_map(match.support)[ring].min() + 0.3, 20))  # and all that is around it.
        ) - ENOUGH
        if not added:  # From a new viewpoint things also vanish behind others, but then their surroundings change too.
            evidence = min(evidence - 0.15, contrast - 0.3)
        mask = self.window.mask(pixels, frame_shape)
        return (
            Finding(self.suspect.kind, float(special.expit(evidence / SOFTNESS)), mask) if mask.pixels.any() else None
        )


def _belief(cells: Floats, strange: Floats, prior: Floats) -> tuple[Floats, Array]:
    """Grow the strangest spot of `prior` over the cells that look like it. Returns each cell's belief, and the blob."""
    smooth, outside = ndimage.gaussian_filter(strange, 0.7, mode="nearest"), prior <= max(0.3, prior.min())
    base = np.median(strange[outside])
    appeal = np.where(prior >= 0.3 * prior.max(), (smooth - base) * (0.5 + prior), -np.inf)
    seed = np.unravel_index(appeal.argmax(), prior.shape)
    core = blob_at((strange > base + 0.65 * (smooth[seed] - base)) & (prior > 0.1), seed)
    typical = cells[core.ravel()].mean(0)
    level = strange + (cells @ typical).reshape(prior.shape) / np.linalg.norm(typical)
    high, low = np.median(level[core]), np.median(level[outside])
    belief = (level - low) / max(high - low, 0.04)
    blob = blob_at(belief > 0.5, seed)
    return np.where(grown(blob), belief, np.minimum(belief, 0)), blob
