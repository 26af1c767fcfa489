"""Learns where each face is in its photo, and updates the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from canoseg_ros.arrays import Floats
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.editing import set_outlines
from canoseg_ros.catalog.face import Face
from canoseg_ros.catalog.outline import Outline, misfit, points_of
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import area_of, face_from_image, overlap, project
from canoseg_ros.learning.boundary import FEWEST_VIEWS, find_boundary
from canoseg_ros.learning.contact_sheet import write_contact_sheets
from canoseg_ros.learning.sightings import Sightings, View, work_size
from canoseg_ros.parallel import each, pool_only
from canoseg_ros.registration.registrar import Registrar

SAME_OUTLINE = 0.93  # overlap with a known outline, above which that one stays
SLANT_MISFIT = 0.45  # a photo taken at 50° changes a face's proportions by this much


@dataclass(frozen=True)
class Lesson:
    """What one run of training did."""

    catalog: Catalog
    learned: list[Face]  # got a new outline
    rare: dict[Face, int]  # seen in too few different places, with their counts
    unclear: list[Face]  # seen often enough and provisional, but no outline stood out
    sheets: list[Path]


def _fitted(corners: Floats, face: Face) -> Outline | None:
    """The outline with these corners, turned a quarter if the face's size says so. None if it contradicts the size."""
    outlines = [Outline("learned", points_of(np.roll(corners, -turn, axis=0))) for turn in (0, 1)]
    if not face.size_m:
        return outlines[0]
    straight, turned = (misfit(outline.aspect(face.photo_size), face.size_m) for outline in outlines)
    return outlines[int(turned + 0.2 < straight)] if min(straight, turned) < SLANT_MISFIT else None


def _learn(catalog: Catalog, face: Face, views: list[View]) -> Outline | None:
    """A new outline, or the old one where the sightings bear it out, or None where they show none."""
    size, old = work_size(face), face.outline
    corners = find_boundary(cv2.resize(catalog.photo(face)[..., :3], size, interpolation=cv2.INTER_AREA), views)
    if corners is None:
        return None
    corners = project(face_from_image(*size), corners)
    if (
        old.source != "unknown"
        and overlap(corners, np.array(old.corners)) > (0.995 if old.source == "learned" else SAME_OUTLINE)
        and not old.silhouette
    ):
        return old
    new = _fitted(corners, face)
    if (
        new
        and face.outlined_size_m
        and old.source != "learned"
        and area_of(corners) > 0.5 * area_of(np.array(old.corners))
    ):
        # A crop that has the face's proportions is only given up for an outline that has them too.
        before, after = (misfit(outline.aspect(face.photo_size), face.outlined_size_m) for outline in (old, new))
        return new if after < before + 0.03 else old
    return new


def learn_outlines(registrar: Registrar, frames: Iterable[Frame], progress: bool = False) -> Lesson:
    """Watch the frames once. Faces that they do not show keep what they had, so it can be run again on more."""
    catalog, sightings = registrar.catalog, Sightings()
    with pool_only():
        for frame in frames:
            sightings.add(frame, registrar.contests(frame)[1])
        seen = [face for face in catalog.faces if len(sightings.views[face]) >= FEWEST_VIEWS]
        outlines = dict(zip(seen, each(lambda face: _learn(catalog, face, sightings.views[face]), seen), strict=True))
    changed = {face.photo_id: outline for face, outline in outlines.items() if outline and outline != face.outline}
    after = set_outlines(catalog.folder, changed, progress).catalog if changed else catalog
    return Lesson(
        catalog=after,
        learned=[face for face in after.faces if face.photo_id in changed],
        rare={face: len(sightings.views[face]) for face in catalog.faces if face not in outlines},
        unclear=[face for face, outline in outlines.items() if not outline and face.outline.provisional],
        sheets=write_contact_sheets(after),
    )
