"""A face's pose and size, from its homography with its size, with depth, or with both."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Floats
from canoseg_ros.frames.camera import Camera
from canoseg_ros.geometry import project
from canoseg_ros.grasping.surface import tolerance_m
from canoseg_ros.results import Pose

SIZE_TOLERANCE = 0.15  # between a face's stated size and the one that depth measures
HOMOGRAPHY_PX = 0.25  # how well the homography is known at each anchor
_RING = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1], [1.4, 0], [0, 1.4], [-1.4, 0], [0, -1.4]]) * 1.1


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a face is in the camera's optical frame."""

    rotation: Floats  # columns: the print's right, its top, out of the face
    position: Floats  # of the face's centre
    size_m: tuple[float, float]
    depth_ratio: float = 1.0  # distance by depth over distance by size, where both are known

    @property
    def contradictory(self) -> bool:
        return abs(math.log(self.depth_ratio)) > SIZE_TOLERANCE

    def point(self, in_face: Floats) -> Floats:
        """Positions of (..., 2) face coordinates."""
        return _on_face(in_face, self.size_m) @ self.rotation.T + self.position


def pose_of(rotation: Floats, position: Floats) -> Pose:
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    products = np.array([
        [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
        [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
        [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
        [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
    ])  # fmt: skip
    largest = products[np.argmax(products.diagonal())]  # each row is a multiple of the quaternion
    return Pose(tuple(position.tolist()), tuple((largest / np.linalg.norm(largest)).tolist()))


def _on_face(in_face: Floats, size_m: tuple[float, float]) -> Floats:
    return (in_face - 0.5) @ np.array([[size_m[0], 0, 0], [0, -size_m[1], 0]])


def anchors_in(centre: Floats, spread: Floats) -> Floats:
    """Eight points with the mean and covariance of the face's visible part: the homography is best known there."""
    across = math.sqrt(spread[0, 0] + 1e-3)
    shear = spread[0, 1] / across
    return centre + _RING @ np.array([[across, shear], [0, math.sqrt(spread[1, 1] + 1e-3 - shear**2)]])


def from_size(
    camera: Camera, frame_from_face: Floats, anchors: Floats, size_m: tuple[float, float]
) -> Placement | None:
    points, pixels = _on_face(anchors, size_m), project(frame_from_face, anchors)
    # SQPnP finds the global minimum, also head-on, where the closed forms for planes are singular.
    try:
        found, turn, position = cv2.solvePnP(points, pixels, camera.matrix, np.zeros(5), flags=cv2.SOLVEPNP_SQPNP)
    except cv2.error:  # the face subtends too small an angle
        return None
    if not found or not np.isfinite([turn, position]).all():
        return None
    return Placement(cv2.Rodrigues(turn)[0], position.ravel(), size_m)


def from_depth(camera: Camera, frame_from_face: Floats, anchors: Floats, surface: Floats) -> Placement | None:
    pixels = project(frame_from_face, anchors)
    nearness = pixels @ surface[:2] + surface[2]
    if not 0 < nearness.max() < 10 * nearness.min():  # also refuses NaN
        return None
    terms = np.column_stack([anchors - 0.5, np.ones(len(anchors))])
    across, down, centre = _least_squares(terms, camera.rays(pixels) / nearness[:, None])
    _, u, vt = cv2.SVDecomp(np.array([across, -down]).T)
    right, top = (u @ vt).T
    size_m = (float(across @ right), float(-down @ top))
    return Placement(np.array([right, top, _cross_matrix(right) @ top]).T, centre, size_m)


def _least_squares(a: Floats, b: Floats) -> Floats:
    return cv2.solve(a, b, flags=cv2.DECOMP_NORMAL | cv2.DECOMP_LU)[1]


def _cross_matrix(vector: Floats) -> Floats:
    x, y, z = vector.tolist()
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


_TURNS = np.array([_cross_matrix(axis) for axis in np.eye(3)])


def _from_both(
    camera: Camera, pixels: Floats, points: Floats, surface: Floats, start: Placement
) -> tuple[Floats, Floats, float]:
    """Rotation, position and scale that fit the pixels and the depth. Scale is free, so depth sets the distance."""
    rays, depth_m = camera.rays(pixels), 1 / (pixels @ surface[:2] + surface[2])
    # Each anchor should be at its measured point: tightly across its ray, loosely along it.
    measured, sharpness = rays * depth_m[:, None], np.zeros((len(rays), 3, 3))
    sharpness[:, 0, 0] = sharpness[:, 1, 1] = across = camera.matrix[0, 0] / (HOMOGRAPHY_PX * depth_m)
    sharpness[:, :2, 2], sharpness[:, 2, 2] = -rays[:, :2] * across[:, None], 4 / tolerance_m(depth_m)
    rotation, position, scale = start.rotation, start.position, 1.0
    jacobian = np.zeros((len(rays), 3, 7))
    jacobian[:, :, 3:6] = np.eye(3)
    for _ in range(2):
        arms = scale * points @ rotation.T
        jacobian[:, :, :3], jacobian[:, :, 6] = (_TURNS @ arms.T).T, arms
        errors = sharpness @ (measured - arms - position)[..., None]
        step = _least_squares((sharpness @ jacobian).reshape(-1, 7), errors.reshape(-1, 1)).ravel()
        rotation, position, scale = cv2.Rodrigues(step[:3])[0] @ rotation, position + step[3:6], scale * (1 + step[6])
    return rotation, position, scale


def place(
    camera: Camera, frame_from_face: Floats, anchors: Floats, size_m: tuple[float, float] | None, surface: Floats | None
) -> Placement | None:
    """The best pose that the size and the depth plane give, whichever of them are known."""
    measured = None if surface is None else from_depth(camera, frame_from_face, anchors, surface)
    if size_m is None:
        return measured
    if measured is None or surface is None:
        return from_size(camera, frame_from_face, anchors, size_m)
    rough = max(measured.size_m) / max(size_m)
    points = rough * _on_face(anchors, size_m)
    rotation, position, scale = _from_both(camera, project(frame_from_face, anchors), points, surface, measured)
    both = Placement(rotation, position, size_m, max(rough * scale, 1e-9))
    if both.contradictory and (sized := from_size(camera, frame_from_face, anchors, size_m)):
        return Placement(sized.rotation, sized.position, size_m, both.depth_ratio)
    return both
