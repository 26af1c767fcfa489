"""Described keypoints: of a frame, and of a face's print as cameras would see it."""

from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.geometry import UNIT_SQUARE, face_from_image, project
from canoseg_ros.registration.descriptors import LENGTH, describe
from canoseg_ros.registration.keypoints import find_keypoints
from canoseg_ros.registration.pyramid import Pyramid, image_from_level

# Each simulated view: how much it is foreshortened, in which direction, and its area in pixels at the finest level.
VIEWS = ((1.0, 0, 150**2), *((1.9, degrees, 78**2) for degrees in range(0, 180, 30)))
PRINT_PX_PER_KEYPOINT = 85
FAINT_FRAME_PX = 300_000  # on finer levels, the faintest peaks are noise


@dataclass(frozen=True, eq=False)
class Features:
    """Each keypoint has a local affine frame, so one match already places a face."""

    axes: Floats  # (n, 2, 3): the patch's x axis, y axis and centre, in frame pixels or face coordinates
    vectors: Floats  # (n, LENGTH)

    @classmethod
    def join(cls, parts: list["Features"]) -> "Features":
        return cls(
            np.concatenate([np.zeros((0, 2, 3), np.float32), *(part.axes for part in parts)]),
            np.concatenate([np.zeros((0, LENGTH), np.float32), *(part.vectors for part in parts)]),
        )


def _describe(image: Array, keypoints: Floats, out_from_image: Floats) -> Features:
    cos, sin = np.cos(keypoints[:, 2]), np.sin(keypoints[:, 2])
    axes = np.stack([cos, -sin, keypoints[:, 0], sin, cos, keypoints[:, 1]], axis=1).reshape(-1, 2, 3)
    axes = out_from_image[:2, :2].astype(np.float32) @ axes
    axes[:, :, 2] += out_from_image[:2, 2]
    return Features(axes, describe(image, keypoints))


def searched_levels(pyramid: Pyramid, megapixels: float) -> list[int]:
    """The levels that a frame's keypoints come from, finest first."""
    return [k for k, image in enumerate(pyramid.levels) if 45**2 <= image.size // 4 <= 1e6 * megapixels]


def frame_features(pyramid: Pyramid, level: int, where: Array | None, thorough: bool) -> Features:
    """The features of one level, inside a mask of any size. Finer levels get fewer per pixel.

    `thorough` looks for faint print on the fine levels too.
    """
    image = pyramid.levels[level]
    area = image.size / 4 * (1 if where is None else np.count_nonzero(where) / where.size)
    most = min(area / 50, 0.057 * area**0.75) / (1 if level else 2)  # a camera's own pixels are blurred and noisy
    keypoints = find_keypoints(
        image, int(most), where, everywhere=(thorough or level >= 2) and image.size // 4 < FAINT_FRAME_PX
    )
    return _describe(image, keypoints, image_from_level(level))


def print_features(bgra: Array, zoom: float = 1.0) -> Features:
    """The features of a rectified print from all VIEWS. `zoom` makes the views larger, if the print has the pixels."""
    parts, sources, native = [], {}, bgra.shape[0] * bgra.shape[1]
    for tilt, degrees, area in VIEWS:
        scale = 2 * min(zoom * np.sqrt(area * tilt / native), 1)  # drawn at twice the size, against aliasing
        if scale not in sources:
            how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            sources[scale] = cv2.resize(bgra, None, fx=scale, fy=scale, interpolation=how)
        source = sources[scale]
        direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
        view_from_source = np.eye(3)
        view_from_source[:2, :2] -= (1 - 1 / tilt) * np.outer(direction, direction)
        corners = project(view_from_source, UNIT_SQUARE * source.shape[1::-1])
        view_from_source[:2, 2] = 4 - corners.min(axis=0)
        size = (np.ptp(corners, axis=0) + 8).astype(int).tolist()
        view = cv2.warpAffine(source[..., :3], view_from_source[:2], size, borderMode=cv2.BORDER_REPLICATE)
        inside = cv2.warpAffine(source[..., 3], view_from_source[:2], size) > 127
        face_from_view = face_from_image(*source.shape[1::-1]) @ np.linalg.inv(view_from_source) @ np.diag([2, 2, 1])
        share = np.count_nonzero(inside) / inside.size
        for level, image in enumerate(Pyramid(cv2.pyrDown(view)).levels):
            if (most := int(share * image.size / 4 / PRINT_PX_PER_KEYPOINT)) >= 3:
                keypoints = find_keypoints(image, most, inside, second_share=0.8)
                parts.append(_describe(image, keypoints, face_from_view @ image_from_level(level)))
    return Features.join(parts)
