"""Verification against a photo that may show the face among other things: only the part that matches is judged."""

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.catalog.face import Face
from canoseg_ros.catalog.outline import upright
from canoseg_ros.geometry import area_of, project
from canoseg_ros.registration.alignment import CONTRAST, COVER, DETAIL, IN_FRAME, V, align, plausible
from canoseg_ros.registration.hypotheses import RIM
from canoseg_ros.registration.pyramid import Pyramid
from canoseg_ros.registration.scoring import score_of, weigh
from canoseg_ros.registration.template import Template
from canoseg_ros.registration.verification import Candidate, sizing, verify

RUNGS = (9, 11)
SMALLEST_SHARE = 0.02  # of its photo, that a face must fill
FARTHEST_OFF_CENTRE = 0.25
CHOSEN_PART = 0.3  # evidence counts for less where the part was chosen for matching


def _matching_part(facts: Floats, seen: Floats) -> Array:
    """Per cell, whether it is in the hull of the largest patch that matches."""
    columns = np.count_nonzero(facts[:, V] == facts[0, V])
    # A flat cell neither matches nor differs, so it follows its neighbours.
    weight = (facts[:, CONTRAST] / (facts[:, CONTRAST] + 3)).reshape(-1, columns)
    detail = cv2.blur(weight * seen[:, DETAIL].reshape(-1, columns), (3, 3)) / (cv2.blur(weight, (3, 3)) + 0.02)
    count, labels, stats, _ = cv2.connectedComponentsWithStats((detail > 0.45).view(np.uint8))
    part = np.zeros(labels.shape, np.uint8)
    if count > 1:
        areas = stats[1:, cv2.CC_STAT_AREA]
        large = np.concatenate([[False], areas >= 0.3 * areas.max()])
        cv2.fillConvexPoly(part, cv2.convexHull(cv2.findNonZero(large[labels].view(np.uint8))), 1)
    return part.view(bool).ravel()


def _is_background(facts: Floats, seen: Floats) -> bool:
    """The photo's rim is there, but something in its middle is not: the same tray, without that product."""
    off_centre, weight = abs(facts[:, : V + 1] - 0.5).max(axis=1), seen[:, IN_FRAME] * facts[:, CONTRAST].clip(max=4)
    rim, middle = (
        seen[zone, DETAIL] @ weight[zone] / (weight[zone].sum() + 1) for zone in (off_centre > RIM, off_centre < 0.2)
    )
    return bool(middle < rim > 0.1)


def verify_part(
    pyramid: Pyramid, face: Face, template: Template, frame_from_face: Floats, close: bool
) -> Candidate | None:
    """Like `verify`. Where only a part of the photo matches, the candidate has a window around it."""
    if not plausible(frame_from_face):
        return None
    (native, aspect), guess = sizing(frame_from_face, template), frame_from_face
    for rung in RUNGS:
        patterns, facts = template.cells(min(rung, native), aspect)
        frame_from_face, seen = align(
            pyramid.pixels, pyramid.layout, patterns, facts, frame_from_face, 5 if rung == RUNGS[0] else 1, 0.2
        )
        part = _matching_part(facts, seen)
        if part.mean() < SMALLEST_SHARE / 2 or _is_background(facts, seen):
            return None
        inner = facts.copy()
        inner[~part, COVER] = 0
        frame_from_face, seen = align(pyramid.pixels, pyramid.layout, patterns, inner, frame_from_face, 5, 0.1)
    cells = facts[:, : V + 1]
    touches_rim = abs(cells[part] - 0.5).max() > 0.46
    if face.outline.source == "cropped" and touches_rim:
        return verify(pyramid, face, template, guess, close)
    central = part & (abs(cells - 0.5).max(axis=1) < FARTHEST_OFF_CENTRE / 2)
    if not central.any() or np.mean(seen[central, DETAIL]) < 0.1:
        return None
    off_centre = abs(cells[part].mean(axis=0) - 0.5).max()
    if part.mean() < SMALLEST_SHARE or off_centre > FARTHEST_OFF_CENTRE or not plausible(frame_from_face):
        return None
    evidence, agreement = weigh(inner, seen)
    shape = np.array(template.bgra.shape[1::-1])
    sure = part & (agreement >= np.median(agreement[part]) / 2)
    window = cv2.boxPoints(cv2.minAreaRect((cells[sure] * shape).astype(np.float32))).astype(float)
    if abs(area_of(window / shape)) < SMALLEST_SHARE / 2:
        return None
    window = upright(window) / shape
    explained_px = agreement[part].mean() * area_of(project(frame_from_face, window))
    return Candidate(face, frame_from_face, score_of(CHOSEN_PART * evidence), cells, agreement, explained_px, window)
