"""What the visibility network sees: the photo and the frame, both rectified to the face, and how they differ."""

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image

SIDE = 64
CHANNELS = 10
_LOG = np.log(np.arange(256, dtype=np.float32) + 16)


def _detail(logs: Floats) -> Floats:
    return logs - np.array([cv2.blur(channel, (7, 7)) for channel in logs])


def _local_product(a: Floats, b: Floats) -> Floats:
    product = a * b
    return cv2.blur(product[0] + product[1] + product[2], (5, 5))


def appearance_cues(photo: Image, seen: Image) -> Floats:
    """(CHANNELS, SIDE, SIDE) from two SIDE×SIDE images. Channel 0 is their local correlation; depth is left empty."""
    expected, found = (
        cv2.LUT(np.array(cv2.split(image)[:3]).reshape(-1, SIDE), _LOG).reshape(3, SIDE, SIDE)
        for image in (photo, seen)
    )
    a, b = _detail(expected), _detail(found)
    spread_a, spread_b = (np.sqrt(_local_product(x, x) + 3e-4) for x in (a, b))
    cues = np.zeros((CHANNELS, SIDE, SIDE), np.float32)
    cues[0], cues[1] = _local_product(a, b) / (spread_a * spread_b), np.log(spread_b / spread_a)
    # The light's colour is read where the prints agree, because an occluder may cover most of the face.
    weights, difference = np.square(np.square(np.maximum(cues[0], 0.1))).ravel(), found - expected
    cues[2:5] = 2.5 * (difference - (difference.reshape(3, -1) @ weights / weights.sum())[:, None, None])
    cues[5:8] = 1.5 * (found - found.mean(axis=(1, 2), keepdims=True))
    return cues


def add_depth(cues: Floats, height: Floats, measured: Floats) -> None:
    """Fill in each pixel's height above the face's plane, in units of the depth sensor's tolerance."""
    cues[8], cues[9] = 2 * np.tanh(height / 2) * measured, measured
