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
from canoseg_ros.geometry import overlap, project
from canoseg_ros.learning.boundary import FEWEST_VIEWS, find_boundary, logs_of
from canoseg_ros.learning.contact_sheet import write_contact_sheets
from canoseg_ros.learning.sightings import MARGIN_PX, Sightings, View, canvas_of
from canoseg_ros.parallel import each, pool_only
from canoseg_ros.registration.registrar import Registrar

SAME_OUTLINE = 0.93  # overlap with a known outline, above which that one stays
SLANT_MISFIT = 0.35  # a photo taken at 45° changes a face's proportions by this much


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
    (size, canvas_from_shares), old = canvas_of(face), face.outline
    photo = cv2.resize(
        catalog.photo(face)[..., :3], np.subtract(size, 2 * MARGIN_PX).tolist(), interpolation=cv2.INTER_AREA
    )
    found = find_boundary(
        np.pad(logs_of(photo), [(MARGIN_PX, MARGIN_PX)] * 2 + [(0, 0)], constant_values=np.nan), views
    )
    if found is None:
        return None
    corners, clear = project(np.linalg.inv(canvas_from_shares), found[0]), found[1]
    if not old.provisional:
        shared = overlap(corners, np.array(old.corners))
        # A good crop is not given up for an edge in its print, as the edge of a plain margin would be.
        if shared > SAME_OUTLINE or not (clear or (face.loosely_cropped and shared < 0.5)):
            return old
    return _fitted(corners, face)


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
