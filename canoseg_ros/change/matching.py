"""The first look: a whole frame against every stored view, patch by patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.change.colours import Relight, colour_distances, patch_colours
from canoseg_ros.change.flow import Flow, find_flow
from canoseg_ros.change.grids import centres, pooled, sample, squared_distances
from canoseg_ros.change.rig import Rig
from canoseg_ros.parallel import together

MIN_SUPPORT = 0.4
LOOSE_SUPPORT, FIRM_SUPPORT = 18, 48  # from a flow that may be several patches off to one that can be relied on
COLOUR_COST = 0.8


@dataclass(frozen=True, eq=False)
class Link:
    """How the frame lies on one stored view. The maps are (rows, columns) over the frame's patches."""

    view: int
    view_grid: tuple[int, ...]
    relight: Relight
    positions: Floats  # (rows, columns, 2) in the view's patches
    inside: Array  # whether that is within the view
    support: Floats  # the flow's
    missing: Floats  # how unlike the frame near here is what the view shows here
    missing_anywhere: Floats  # and how unlike the whole frame, in colour too


@dataclass(frozen=True, eq=False)
class Match:
    """How the frame relates to the scene, per patch of the frame."""

    links: list[Link]
    nearest_view: Array  # the stored view, and
    nearest_patch: Array  # its patch, that is most like this one and near where it should be
    novelty: Floats  # how unlike that patch it is
    novelty_anywhere: Floats  # how unlike all of T1, in colour too
    support: Floats  # of the best view
    seen: Array  # whether T1 saw this spot


class Matcher:
    """Matches frames to stored views. Each comes as its image and its (rows, columns, channels) features."""

    def __init__(self, views: Sequence[tuple[Image, Floats]]) -> None:
        self._grids = [features.shape[:2] for _, features in views]
        self._patches = [pooled(features) for _, features in views]
        self._colours = [patch_colours(image, features.shape) for image, features in views]
        self._rig = Rig.find(self._patches, self._grids)

    def match(self, image: Image, features: Floats) -> Match:
        grid, patches = features.shape[:2], pooled(features)
        colours, place = patch_colours(image, grid), ~self._rig.in_frame(patches, grid)
        views = range(len(self._grids))
        similarities = together(lambda view: patches @ self._patches[view].T, views)
        flows = together(lambda view: find_flow(similarities[view], grid, self._grids[view], place.ravel()), views)
        support = np.max([np.zeros(len(patches), np.float32), *(flow.support for flow in flows if flow)], axis=0)
        firm = np.clip((support[:, None] - LOOSE_SUPPORT) / (FIRM_SUPPORT - LOOSE_SUPPORT), 0, 1)
        support = support.reshape(grid)
        found = together(lambda view: self._compare(view, similarities[view], flows[view], colours, firm, grid), views)
        links = [link for link, _ in found if link]
        nearest, likeness, anywhere = np.stack([maps for _, maps in found], axis=1).reshape(3, -1, *grid)
        best, novelty = likeness.argmax(0), 1 - likeness.max(0)
        seen = np.zeros(grid, bool)
        for link in links:
            # A large new object leaves a hole in the matches, but the view saw all that they surround.
            seen |= ndimage.binary_fill_holes(link.support > MIN_SUPPORT) & link.inside
        # Any two rooms have some walls and floors in common. In the same room, a good part of the frame matches well.
        same_place = np.quantile(novelty[place], 0.15) < 0.27 + 0.004 * support.max()
        nearest_patch = np.take_along_axis(nearest, best[None], 0)[0].astype(int)
        return Match(links, best, nearest_patch, novelty, 1 - anywhere.max(0), support, seen & place & same_place)

    def _compare(
        self, view: int, similarity: Floats, flow: Flow | None, colours: Floats, firm: Floats, grid: tuple[int, ...]
    ) -> tuple[Link | None, Floats]:
        """The link, and a (3, patches) table: the nearest stored patch, its likeness, and the best one anywhere."""
        view_grid, surest = self._grids[view], np.argsort(-similarity.max(1))[: len(similarity) // 3]
        relight = Relight.fit(self._colours[view][similarity[surest].argmax(1)], colours[surest])
        colour_cost = COLOUR_COST * colour_distances(colours, relight.colours(self._colours[view]))
        # A likeness far from where the flow points counts for less, as it may be a copy; the firmer, the less.
        reach, cost = 4 - firm, 0.16 + 0.2 * firm
        detour = np.minimum(squared_distances(flow.positions, centres(view_grid)) / reach**2, 1) if flow else 1
        likeness, coloured = similarity - cost * detour - 0.4 * firm * colour_cost, similarity - colour_cost
        link = None
        if flow:
            positions, inside = flow.positions.reshape(*grid, 2), flow.inside.reshape(grid)
            missing = (sample(1 - values.max(0).reshape(view_grid), positions) for values in (likeness, coloured))
            link = Link(view, view_grid, relight, positions, inside, flow.support.reshape(grid), *missing)
        return link, np.array([likeness.argmax(1), likeness.max(1), coloured.max(1)], np.float32)
