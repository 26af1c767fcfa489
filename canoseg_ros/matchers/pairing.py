"""One guess, matched pair by pair."""

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.geometry import face_from_image, project
from canoseg_ros.matchers.base import Matcher
from canoseg_ros.registration.template import Template

SIDE_PX = 384  # longest side of the print, as the matcher sees it
MARGIN_PX = 32
FEWEST_INLIERS = 10
INLIER_PX = 4.0


def match_guess(
    matcher: Matcher, bgr: Image, template: Template, frame_from_face: Floats
) -> tuple[Floats, Floats] | None:
    """A new frame_from_face, and its (2, n, 2) inliers in face coordinates and in the frame.

    Learned matchers fail past about 45° of turn, so the frame is cropped with the guess's turn and scale removed.
    """
    scale = SIDE_PX / max(template.bgra.shape[:2])
    width, height = (16 * max(round(scale * side / 16), 1) for side in template.bgra.shape[1::-1])
    photo = np.pad(template.resized((width, height))[..., :3], [(MARGIN_PX, MARGIN_PX)] * 2 + [(0, 0)], "edge")
    face_from_photo = face_from_image(width, height) @ [[1, 0, -MARGIN_PX], [0, 1, -MARGIN_PX], [0, 0, 1]]
    middle = (np.array(photo.shape[1::-1]) - 1) / 2
    centre, *tips = project(frame_from_face @ face_from_photo, middle + np.eye(3, 2, -1))
    u, stretch, vt = np.linalg.svd(np.subtract(tips, centre).T)
    linear = u @ vt * np.sqrt(stretch.prod())
    frame_from_crop = np.vstack([np.column_stack([linear, centre - linear @ middle]), (0, 0, 1)])
    crop = cv2.warpAffine(bgr, frame_from_crop[:2], photo.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    in_photo, in_crop = matcher(photo, crop)
    if len(in_photo) < FEWEST_INLIERS:
        return None
    crop_from_photo, inliers = cv2.findHomography(in_photo, in_crop, cv2.RANSAC, INLIER_PX)
    if crop_from_photo is None or inliers.sum() < FEWEST_INLIERS:
        return None
    points = np.stack([project(face_from_photo, in_photo), project(frame_from_crop, in_crop)])
    return frame_from_crop @ crop_from_photo @ np.linalg.inv(face_from_photo), points[:, inliers.ravel() > 0]
