"""Guesses of a box's other sides, from a face that was found: a narrow or plain side has too few keypoints."""

from collections.abc import Iterator

import numpy as np

from canoseg_ros.arrays import Floats
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.face import Face
from canoseg_ros.frames.camera import Camera
from canoseg_ros.geometry import UNIT_SQUARE
from canoseg_ros.grasping.pose import from_size
from canoseg_ros.registration.verification import Candidate

LEAST_FACING = 0.4  # cosine between a side's normal and the line of sight
SAME_LENGTH = 0.05
_QUARTER_TURN = np.array([[0.0, 1, 0], [-1, 0, 1], [0, 0, 1]])  # of face coordinates
_TURNS = [np.linalg.matrix_power(_QUARTER_TURN, k) for k in range(4)]


def sides_around(found: Candidate, catalog: Catalog, camera: Camera) -> Iterator[tuple[Face, Floats]]:
    """Each face of the object that could join this one at an edge in view, each way up, with its frame_from_face."""
    size_m, others = found.face.outlined_size_m, catalog.by_object[found.face.object]
    if not size_m or len(others) < 2 or found.window is not None:
        return
    if (placement := from_size(camera, found.frame_from_face, UNIT_SQUARE, size_m)) is None:
        return
    corners, inwards = placement.point(UNIT_SQUARE), -placement.rotation[:, 2]
    for edge in range(4):
        start, along, outwards = corners[edge - 3], corners[edge] - corners[edge - 3], corners[edge] - corners[edge - 1]
        if -outwards @ start < LEAST_FACING * np.sqrt((outwards @ outwards) * (start @ start)):
            continue
        for other in others:
            for turns, turn in enumerate(_TURNS):
                sides_m = other.outlined_size_m
                if sides_m and other != found.face and abs(sides_m[turns % 2] / size_m[edge % 2] - 1) < SAME_LENGTH:
                    homography = camera.matrix @ np.array([along, sides_m[1 - turns % 2] * inwards, start]).T @ turn
                    yield other, homography / homography[2, 2]
