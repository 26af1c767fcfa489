"""A face cut out of a frame, as a photo."""

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import area_of, face_from_image, quad_from_face, sides_of


def cut_out(frame: Frame, corners: Floats, size_m: tuple[float, float] | None) -> Image:
    """The head-on view of the face with these corners, clockwise from its top left, in the frame as it arrived."""
    if corners.size != 8:
        raise CanosegError(f"corners has {corners.size} numbers; it needs x and y of four points")
    corners, (height, width) = corners.reshape(4, 2), frame.shape
    if not ((corners >= -1) & (corners <= (width, height))).all():
        raise CanosegError(f"a corner lies outside the {width}×{height} image")
    corners = frame.camera.undistort_points(corners) if frame.camera else corners
    if area_of(corners) < 1 or not cv2.isContourConvex(corners.astype(np.float32)):
        raise CanosegError("corners must go clockwise round the face, from its top left")
    sides = np.array(sides_of(corners))
    if size_m:
        sides = np.array(size_m) * sides.max() / max(size_m)
    across, down = (max(round(side), 1) for side in sides)
    frame_from_photo = quad_from_face(corners) @ face_from_image(across, down)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(
        frame.undistorted.bgr, frame_from_photo, (across, down), None, flags, cv2.BORDER_REPLICATE
    )
