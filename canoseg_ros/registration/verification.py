"""From a guess to a verdict: align the print at growing sizes, and score how much of it the frame shows."""

import math
from dataclasses import dataclass
from functools import cached_property

from canoseg_ros.arrays import Floats
from canoseg_ros.catalog.face import Face
from canoseg_ros.geometry import UNIT_SQUARE, area_of, project, sides_of
from canoseg_ros.registration.alignment import CELL_PX, V, align, plausible
from canoseg_ros.registration.pyramid import Pyramid
from canoseg_ros.registration.scoring import contradicted_share, score_of, spread_factor, weigh
from canoseg_ros.registration.template import Template

# A rung is a size of the print: about 2**rung cells.
LOWEST_RUNG, JUDGED_RUNG, TOP_RUNG = 5, 8, 10
LEAST_SHARE = 0.35  # of a print that must match; half of it where the outline may hold more than the face
MOST_CONTRADICTED = 0.16  # a price label costs nothing; another title does
SMALLEST_PX = 42**2  # a smaller face has fewer pixels than its cells, so they are not independent
HOPELESS = 0.03  # evidence


@dataclass(frozen=True, eq=False)
class Candidate:
    """A face aligned to the undistorted frame."""

    face: Face
    frame_from_face: Floats
    score: float
    cells: Floats  # (n, 2) centres, in face coordinates
    agreement: Floats  # (n,) 0 to 1: how surely each cell shows the print
    explained_px: float  # area of the frame that the print accounts for
    window: Floats | None = None  # (4, 2) around the part that matched, where that is not the whole outline

    @cached_property
    def corners(self) -> Floats:
        return project(self.frame_from_face, UNIT_SQUARE if self.window is None else self.window)


def sizing(frame_from_face: Floats, template: Template) -> tuple[int, float]:
    """The highest rung that enlarges neither the print nor the frame, and the face's aspect in the frame."""
    corners = project(frame_from_face, UNIT_SQUARE)
    (width, height), area = sides_of(corners), area_of(corners)
    return int(math.log2(max(min(area, template.bgra.size / 4) / CELL_PX**2, 2**LOWEST_RUNG))), width / height


def _sliver_factor(corners: Floats, area_px: float, own_aspect: float) -> float:
    """A narrow face at a slant is blurred into stripes, which also fit when they are shifted along it."""
    width, height = sides_of(corners)
    squeeze, across_px = math.exp(-abs(math.log(width / height / own_aspect))), area_px / max(width, height)
    return 1 - 0.75 * min(max((0.8 - squeeze) / 0.2, 0), 1) * min(max((45 - across_px) / 10, 0), 1)


def verify(pyramid: Pyramid, face: Face, template: Template, frame_from_face: Floats, close: bool) -> Candidate | None:
    """Judge a guess that is right to a few hundredths of the face or, if `close`, to about a pixel."""
    if not plausible(frame_from_face):
        return None
    native, aspect = sizing(frame_from_face, template)
    judged = min(native, JUDGED_RUNG)
    for rung in range(judged if close else min(judged, JUDGED_RUNG - 1), judged + 1):
        patterns, facts = template.cells(rung, aspect)
        frame_from_face, seen = align(pyramid.pixels, pyramid.layout, patterns, facts, frame_from_face, 6, 0.15)
        evidence, agreement = weigh(facts, seen)
        if evidence < HOPELESS or not plausible(frame_from_face):
            return None
    corners = project(frame_from_face, UNIT_SQUARE)
    area_px, least_share = area_of(corners), LEAST_SHARE / (1 + face.outline.provisional)
    evidence *= min(area_px / SMALLEST_PX, 1) * spread_factor(facts, seen, agreement, least_share)
    evidence *= _sliver_factor(corners, area_px, template.aspect)
    if evidence > HOPELESS:
        evidence *= min(max((MOST_CONTRADICTED - contradicted_share(facts, seen)) / 0.09, 0.1), 1) ** 2
    return Candidate(
        face, frame_from_face, score_of(evidence), facts[:, : V + 1], agreement, float(agreement.mean()) * area_px
    )


def polish(pyramid: Pyramid, template: Template, frame_from_face: Floats) -> Floats:
    """Finish an accepted homography near the frame's resolution."""
    native, aspect = sizing(frame_from_face, template)
    if native <= JUDGED_RUNG:
        return frame_from_face
    cells = template.cells(min(native, TOP_RUNG), aspect)
    polished, _ = align(pyramid.pixels, pyramid.layout, *cells, frame_from_face, 3, 0.3)
    return polished if plausible(polished) else frame_from_face
