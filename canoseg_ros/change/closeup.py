"""The second look: one suspect, zoomed, beside what T1 shows there."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.change.colours import brightening, colour_distances, patch_colours, repaint
from canoseg_ros.change.evidence import Evidence
from canoseg_ros.change.grids import blob_at, border_share, centres, grown, pooled, resized_mask, squared_distances
from canoseg_ros.change.matching import Match
from canoseg_ros.change.outline import cut_out, edge_ratio
from canoseg_ros.change.results import Finding
from canoseg_ros.change.suspects import Suspect
from canoseg_ros.change.window import Window

POOLING = 0.3


@dataclass(frozen=True, eq=False)
class Verdict:
    finding: Finding
    larger: Suspect | None  # what to look at next, if the object seems to go on beyond the window


@dataclass(frozen=True, eq=False)
class Closeup:
    """A suspect's two crops: first the one that should hold the object, which is T1's for a removal."""

    suspect: Suspect
    window: Window
    crops: list[Image]

    def judge(self, features: Floats, match: Match, frame_shape: tuple[int, int]) -> Verdict | None:
        """Outline the object and score it, from the crops' (2, cells, cells, channels) features."""
        suspect, window = self.suspect, self.window
        cells, others = (pooled(each, POOLING) for each in features)
        prior = window.of_map(suspect.patches)
        strange, strange_in_colour = self._strangeness(cells @ others.T, prior)
        belief, blob = _belief(cells, strange_in_colour, prior)
        pixels, ratio = cut_out(self.crops[0], self.crops[1], belief)
        inner, mask = resized_mask(pixels, prior.shape), window.mask(pixels, frame_shape)
        ring = grown(inner, 3) & ~grown(inner)
        if not (ring.any() and mask.pixels.any()):
            return None
        distinct, theirs = (1 - (each[inner.ravel()] @ each[ring.ravel()].T).max(1).mean() for each in (cells, others))
        if distinct < min(0.7 * theirs, 0.25):  # The object is in the other crop, and this is the gap that it leaves.
            return None
        added, support = suspect.kind == "added", window.of_map(match.support)
        near, anywhere = match.novelty, match.novelty_anywhere
        if not added:
            near, anywhere = suspect.link.missing, suspect.link.missing_anywhere
        evidence = Evidence(
            novelty=window.of_map(near)[inner].mean(),
            novelty_anywhere=window.of_map(anywhere)[inner].mean(),
            promise=suspect.promise,
            contrast=strange[inner].mean() - np.median(strange[ring]),
            distinctness=distinct,
            repaint=repaint(ratio)[pixels].mean(),
            brightening=brightening(ratio)[pixels].mean(),
            fit=(inner & blob).sum() / (inner | blob).sum(),
            border=border_share(pixels),
            seen=window.of_map(match.seen)[inner].mean(),
            area=pixels.mean() * window.size.prod(),
            support=max(support[inner].mean(), np.median(support[ring])),
            ring_support=support[ring].min(),
            unrest=np.quantile(match.novelty[match.seen], 0.8),
            edge=edge_ratio(self.crops[0], self.crops[1], pixels),
        )
        larger = None
        if window.cuts(pixels) and replace(evidence, border=0).score(suspect.kind) > 0.3:
            larger = replace(suspect, patches=suspect.patches | grown(resized_mask(mask.full() > 0, near.shape)))
        return Verdict(Finding(suspect.kind, evidence.score(suspect.kind), mask), larger)

    def _strangeness(self, similarity: Floats, prior: Floats) -> tuple[Floats, Floats]:
        """How unlike each cell is to those near it in the other crop: by features, and by features and colour."""
        grid = prior.shape
        distances = squared_distances(centres(grid), centres(grid))
        # The better the surroundings lie on each other, the less a cell may stray to find its like.
        in_place = np.where(distances < 3, similarity, 0).max(1)[prior.ravel() <= max(0.1, prior.min())]
        firm = float(np.clip((np.median(in_place) - 0.72) / 0.12, 0, 1))
        likeness = similarity - (0.06 + 0.24 * firm) * np.minimum(distances / (5 - 2 * firm) ** 2, 1)
        coloured = likeness - (0.3 + 0.4 * firm) * colour_distances(*(patch_colours(crop, grid) for crop in self.crops))
        return 1 - likeness.max(1).reshape(grid), 1 - coloured.max(1).reshape(grid)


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
