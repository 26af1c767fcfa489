"""The best few views of each face, warped onto its photo."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.catalog.face import Face
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import area_of, image_from_face, project, quad_from_face
from canoseg_ros.registration.rivals import Contest
from canoseg_ros.registration.verification import Candidate

MARGIN_PX = 24  # around the photo, so that the edge of a face that fills it shows too
KEPT = 16  # per face
WORK_PX = 600  # longest side of the photo while its outline is learned
LEAST_SCORE = 0.6
TWIN_SHARE = 0.8
SAME_PLACE = 0.04  # of a face's size


@dataclass(frozen=True, eq=False)
class View:
    """One sighting, on the canvas around its face's photo."""

    jpeg: Array
    photo_from_frame: Floats  # (3, 3), from the frame as a unit square
    matched: Floats  # (n, 2) points that surely show the face
    corners: Floats  # (4, 2) of the face in its frame
    quality: float

    def image(self) -> Image:
        image = cv2.imdecode(self.jpeg, cv2.IMREAD_COLOR)
        assert image is not None
        return image


def canvas_of(face: Face) -> tuple[tuple[int, int], Floats]:
    """The size of the canvas that a face's views are warped to, and the map to it from shares of the photo."""
    width, height = (round(side * min(WORK_PX / max(face.photo_size), 1)) for side in face.photo_size)
    shift = np.array([[1, 0, MARGIN_PX], [0, 1, MARGIN_PX], [0, 0, 1]])
    return (width + 2 * MARGIN_PX, height + 2 * MARGIN_PX), shift @ image_from_face(width, height)


class Sightings:
    """Memory grows with the faces seen, not with the frames."""

    def __init__(self) -> None:
        self.views: dict[Face, list[View]] = defaultdict(list)

    def add(self, frame: Frame, contests: list[Contest]) -> None:
        """Faces that share a print, such as a box's front and back, share their sightings."""
        for contest in contests:
            least_px = TWIN_SHARE * contest.winner.explained_px
            twins = {c.face: c for c in reversed([contest.winner, *contest.losers]) if c.explained_px >= least_px}
            for candidate in twins.values():
                if candidate.score >= LEAST_SCORE:
                    self._add(frame, candidate)

    def _add(self, frame: Frame, found: Candidate) -> None:
        views, (size, canvas_from_shares) = self.views[found.face], canvas_of(found.face)
        size_px = np.sqrt(area_of(found.corners))
        # A box that has not moved shows the same surroundings again, which teaches nothing.
        if any(abs(view.corners - found.corners).max() < SAME_PLACE * size_px for view in views):
            return
        photo_from_face = canvas_from_shares @ quad_from_face(np.array(found.face.outline.corners))
        frame_from_photo = found.frame_from_face @ np.linalg.inv(photo_from_face)
        matched = project(photo_from_face, found.cells[found.agreement > 0.5 * found.agreement.max()])
        photo_px = found.agreement.mean() * area_of(np.array(found.face.outline.corners)) * size[0] * size[1]
        quality = float(photo_px * min(found.explained_px / photo_px, 1) ** 0.5)
        if len(views) == KEPT and quality < views[-1].quality:
            return
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        image = cv2.warpPerspective(frame.undistorted.bgr, frame_from_photo, size, flags=flags)
        photo_from_frame = np.linalg.inv(frame_from_photo) @ image_from_face(*frame.shape[::-1])
        jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 96))[1]
        views.append(View(jpeg, photo_from_frame, matched, found.corners, quality))
        views.sort(key=lambda view: -view.quality)
        del views[KEPT:]
