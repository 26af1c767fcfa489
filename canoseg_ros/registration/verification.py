"""From a guess to a verdict: align the print at growing sizes, and score how much of it the frame shows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from canoseg_ros.arrays import Floats
from canoseg_ros.catalog.face import Face
from canoseg_ros.geometry import UNIT_SQUARE, area_of, project, sides_of
from canoseg_ros.registration import alignment
from canoseg_ros.registration.alignment import CELL_PX, align, plausible
from canoseg_ros.registration.pyramid import Pyramid
from canoseg_ros.registration.scoring import score_of, weigh
from canoseg_ros.registration.template import Template

# A rung is a size of the print: about 2**rung cells.
LOWEST_RUNG, JUDGED_RUNG, TOP_RUNG = 5, 8, 10


@dataclass(frozen=True, eq=False)
class Candidate:
    """A face aligned to the undistorted frame."""

    face: Face
    frame_from_face: Floats
    score: float
    cells: Floats  # (n, 2) centres, in face coordinates
    agreement: Floats  # (n,) 0 to 1: how surely each cell shows the print
    explained_px: float  # area of the frame that the print accounts for
    debug: object = None

    @cached_property
    def corners(self) -> Floats:
        return project(self.frame_from_face, UNIT_SQUARE)


def _native_rung(frame_from_face: Floats, template: Template) -> int:
    """The largest size of the print that neither it nor the frame has to be enlarged for."""
    area = min(area_of(project(frame_from_face, UNIT_SQUARE)), template.bgra.size / 4)
    return int(np.log2(max(area / CELL_PX**2, 2**LOWEST_RUNG)))


def _aspect(frame_from_face: Floats) -> float:
    width, height = sides_of(project(frame_from_face, UNIT_SQUARE))
    return width / height


def verify(pyramid: Pyramid, face: Face, template: Template, frame_from_face: Floats) -> Candidate | None:
    """Judge a guess that is right to within a few hundredths of the face."""
    judged = min(_native_rung(frame_from_face, template), JUDGED_RUNG)
    aspect = _aspect(frame_from_face)
    for rung in range(min(judged, 7), judged + 1):
        patterns, facts = template.cells(rung, aspect)
        frame_from_face, seen = align(pyramid.pixels, pyramid.layout, patterns, facts, frame_from_face, 6, 0.1)
    if not plausible(frame_from_face):
        return None
    evidence, agreement = weigh(facts, seen)
    score, explained = score_of(evidence), float(agreement.mean())
    area = area_of(project(frame_from_face, UNIT_SQUARE))
    return Candidate(
        face, frame_from_face, score, facts[:, : alignment.V + 1], agreement, explained * area, [facts, seen]
    )


def polish(pyramid: Pyramid, template: Template, frame_from_face: Floats) -> Floats:
    """Finish an accepted homography near the frame's resolution."""
    rung = min(_native_rung(frame_from_face, template), TOP_RUNG)
    if rung <= JUDGED_RUNG:
        return frame_from_face
    polished, _ = align(
        pyramid.pixels, pyramid.layout, *template.cells(rung, _aspect(frame_from_face)), frame_from_face, 3, 0.1
    )
    return polished if plausible(polished) else frame_from_face
