"""What the visibility network sees: the photo and the frame, both rectified to the face, and how they differ."""

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image

SIDE = 64
CHANNELS = 10
_LOG = np.log(np.arange(256, dtype=np.float32) + 16)


def _detail(logs: Floats) -> Floats:
    return logs - cv2.blur(logs, (7, 7))


def _local_product(a: Floats, b: Floats) -> Floats:
    return cv2.blur(cv2.transform(a * b, np.ones((1, 3), np.float32)), (5, 5))


def appearance_cues(photo: Image, seen: Image) -> Floats:
    """(CHANNELS, SIDE, SIDE) from two SIDE×SIDE images. Channel 0 is their local correlation; depth is left empty."""
    expected, found = cv2.LUT(photo, _LOG), cv2.LUT(seen, _LOG)
    a, b = _detail(expected), _detail(found)
    spread_a, spread_b = (np.sqrt(_local_product(x, x) + 3e-4) for x in (a, b))
    correlation = _local_product(a, b) / (spread_a * spread_b)
    # The light's colour is read where the prints agree, because an occluder may cover most of the face.
    weights, difference = correlation.clip(0.1).ravel() ** 4, found - expected
    difference -= weights @ difference.reshape(-1, 3) / weights.sum()
    cues = np.zeros((CHANNELS, SIDE, SIDE), np.float32)
    cues[0], cues[1] = correlation, np.log(spread_b / spread_a)
    cues[2:5] = 2.5 * difference.transpose(2, 0, 1)
    cues[5:8] = 1.5 * (found - np.float32(cv2.mean(found)[:3])).transpose(2, 0, 1)
    return cues


def add_depth(cues: Floats, height: Floats, measured: Floats) -> None:
    """Fill in each pixel's height above the face's plane, in units of the depth sensor's tolerance."""
    cues[8], cues[9] = 2 * np.tanh(height / 2) * measured, measured
