"""A registered face, cut out of the frame for the network, and its mask put back."""

from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.catalog.face import Face
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import UNIT_SQUARE, face_from_image, image_from_face, project, quad_from_face
from canoseg_ros.grasping.surface import fit_surface, tolerance_m
from canoseg_ros.registration.template import Template
from canoseg_ros.results import Mask, Registration
from canoseg_ros.segmentation.cues import SIDE, add_depth, appearance_cues

GRID = (
    project(face_from_image(SIDE, SIDE), np.indices((SIDE, SIDE))[::-1].reshape(2, -1).T)
    .reshape(SIDE, SIDE, 2)
    .astype(np.float32)
)
_SPARSE = np.s_[1::3, 1::3]
_INVERSE = cv2.WARP_INVERSE_MAP


def _rectified(image: Array, image_from_square: Floats) -> Array:
    """SIDE×SIDE, by way of twice that against aliasing."""
    size, flags = (2 * SIDE, 2 * SIDE), cv2.INTER_LINEAR | _INVERSE
    fine = cv2.warpPerspective(
        image, image_from_square @ face_from_image(*size), size, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, eq=False)
class Sighting:
    """SIDE×SIDE maps over one face."""

    frame_from_face: Floats  # of the window, if `partial`
    partial: bool  # only a window of an uncropped photo matched
    printed: int  # pixels of the maps where the photo shows the face
    cues: Floats
    possible: Array  # where the face is inside the frame, and the photo shows it
    surface: Floats | None  # its plane in the depth image

    @classmethod
    def cut(cls, frame: Frame, face: Face, template: Template, found: Registration) -> "Sighting":
        flat, photo = frame.undistorted, template.resized((SIDE, SIDE))
        frame_from_face, partial = found.homography @ face.photo_from_face, False
        if face.loosely_cropped:
            corners = frame.camera.undistort_points(found.corners) if frame.camera else found.corners
            window = project(np.linalg.inv(frame_from_face), corners)
            if partial := bool(abs(window - UNIT_SQUARE).max() > 0.02):
                photo = _rectified(template.bgra, image_from_face(*template.bgra.shape[1::-1]) @ quad_from_face(window))
                frame_from_face = frame_from_face @ quad_from_face(window)
        cues = appearance_cues(photo, _rectified(flat.bgr, frame_from_face))
        pixels = cv2.perspectiveTransform(GRID, frame_from_face)
        in_frame = cv2.inRange(pixels, (-0.5, -0.5), (frame.shape[1] - 0.5, frame.shape[0] - 0.5)) > 0
        possible, surface = in_frame & (photo[..., 3] > 127), None
        if flat.depth_m is not None:
            to_frame = frame_from_face @ face_from_image(SIDE, SIDE)
            depth_m = cv2.warpPerspective(flat.depth_m, to_frame, (SIDE, SIDE), flags=cv2.INTER_NEAREST | _INVERSE)
            depth_m[~np.isfinite(depth_m)] = 0
            # Readings count where the prints agree, so that the plane is the face's and not its occluder's.
            weights = (0.01 + np.maximum(cues[..., 0][_SPARSE], 0) ** 4) * possible[_SPARSE]
            surface = fit_surface(pixels[_SPARSE].reshape(-1, 2), depth_m[_SPARSE].ravel(), weights.ravel())
            if surface is not None:
                a, b, c = surface.tolist()
                plane_m = 1 / np.maximum(a * pixels[..., 0] + b * pixels[..., 1] + c, 1e-3)
                add_depth(cues, (plane_m - depth_m) / tolerance_m(plane_m), depth_m > 0)
        return cls(frame_from_face, partial, int(np.count_nonzero(photo[..., 3] > 127)), cues, possible, surface)

    def lift(self, frame: Frame, logits: Floats) -> Floats:
        """Frame-sized logits, over the face."""
        pixels = project(self.frame_from_face, GRID.reshape(-1, 2))
        xs, ys = (
            (frame.camera.distort_points(pixels) if frame.camera else pixels)
            .astype(np.float32)
            .T.reshape(2, SIDE, SIDE)
        )
        return cv2.remap(logits, xs, ys, cv2.INTER_LINEAR, borderValue=-1)

    def paste(self, frame: Frame, logits: Floats) -> tuple[Mask, Floats]:
        """The mask in the frame as it arrived, and the logits over the same crop."""
        camera, (height, width) = frame.camera, frame.shape
        rim = (
            np.concatenate([np.linspace(a, b, 6) for a, b in zip(UNIT_SQUARE, UNIT_SQUARE[[1, 2, 3, 0]], strict=True)])
            if frame.undistorted is not frame
            else UNIT_SQUARE
        )
        outline = project(self.frame_from_face, rim).clip(-0.5, (width, height))
        outline = camera.distort_points(outline) if camera else outline
        x, y, across, down = cv2.boundingRect(outline.astype(np.float32))
        left, top = min(max(x - 1, 0), width - 1), min(max(y - 1, 0), height - 1)
        right, bottom = min(max(x + across + 2, left + 1), width), min(max(y + down + 2, top + 1), height)
        grid_from_frame = image_from_face(SIDE, SIDE) @ cv2.invert(self.frame_from_face)[1]
        inside: Array = np.ones((SIDE, SIDE), np.uint8)
        if camera and camera.distorted:
            places = cv2.perspectiveTransform(camera.undistorted_from_raw[top:bottom, left:right], grid_from_frame)
            crop = cv2.remap(logits, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            inside = cv2.remap(inside, places[..., 0], places[..., 1], cv2.INTER_NEAREST)
        else:
            homography, size = grid_from_frame @ [[1, 0, left], [0, 1, top], [0, 0, 1]], (right - left, bottom - top)
            crop = cv2.warpPerspective(
                logits, homography, size, flags=cv2.INTER_LINEAR | _INVERSE, borderMode=cv2.BORDER_REPLICATE
            )
            inside = cv2.warpPerspective(inside, homography, size, flags=cv2.INTER_NEAREST | _INVERSE)
        return Mask((crop > 0) & inside.view(bool), left, top, frame.shape), crop


def spread_of(visible: Array) -> tuple[Floats, Floats]:
    """The mean and covariance, in face coordinates, of a SIDE×SIDE mask."""
    m = cv2.moments(visible.view(np.uint8))
    centre, spread = np.array([m["m10"], m["m01"]]), np.array([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]])
    return (centre / m["m00"] + 0.5) / SIDE, spread / (m["m00"] * SIDE**2)


def separate(pasted: list[tuple[Mask, Floats]]) -> None:
    """Leave each pixel that two masks hold to the surer one."""
    for number, (a, sure_a) in enumerate(pasted):
        for b, sure_b in pasted[:number]:
            top, left = max(a.top, b.top), max(a.left, b.left)
            bottom, right = (min(a.window[axis].stop, b.window[axis].stop) for axis in (0, 1))
            if top < bottom and left < right:
                in_a, in_b = (np.s_[top - m.top : bottom - m.top, left - m.left : right - m.left] for m in (a, b))
                both, a_wins = a.pixels[in_a] & b.pixels[in_b], sure_a[in_a] > sure_b[in_b]
                a.pixels[in_a] &= ~both | a_wins
                b.pixels[in_b] &= ~(both & a_wins)
