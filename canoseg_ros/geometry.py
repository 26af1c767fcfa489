"""Homographies. "Face" coordinates run from (0, 0) at a face's top left corner to (1, 1) at its bottom right."""

import cv2
import numpy as np

from canoseg_ros.arrays import Floats

UNIT_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def project(homography: Floats, points: Floats) -> Floats:
    """Map (n, 2) points."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def image_from_face(width: float, height: float) -> Floats:
    """The map of a face that fills an image of this size."""
    return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])


def face_from_image(width: float, height: float) -> Floats:
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def quad_from_face(corners: Floats) -> Floats:
    """The map of a face with these four corners, clockwise from the top left."""
    return cv2.getPerspectiveTransform(UNIT_SQUARE.astype(np.float32), np.asarray(corners, np.float32))


def area_of(polygon: Floats) -> float:
    """Positive when the points run clockwise on the screen."""
    return float(cv2.contourArea(polygon.astype(np.float32), oriented=True))


def sides_of(corners: Floats) -> tuple[float, float]:
    """The mean width and height of a quadrilateral."""
    top, right, bottom, left = np.hypot(*(corners - corners[[1, 2, 3, 0]]).T).tolist()
    return (top + bottom) / 2, (left + right) / 2


def overlap(a: Floats, b: Floats) -> float:
    """Intersection over union of two convex polygons."""
    shared = cv2.intersectConvexConvex(a.astype(np.float32), b.astype(np.float32))[0]
    return shared / max(abs(area_of(a)) + abs(area_of(b)) - shared, 1e-9)
