"""The plane of a face in the depth image."""

from functools import cache

import numpy as np

from canoseg_ros.arrays import Floats

TRIES = 40
FEWEST_READINGS = 12


def tolerance_m(depth_m: Floats) -> Floats:
    """How far a depth camera's reading may stray. For stereo and structured light it grows with distance squared."""
    return 0.003 + 0.004 * depth_m**2


@cache
def _draws() -> Floats:
    return np.random.default_rng(0).random((TRIES, 3))


def fit_surface(pixels: Floats, depth_m: Floats, weights: Floats) -> Floats | None:
    """The (a, b, c) with 1 / depth = a x + b y + c that most of the weight agrees with, or None without readings.

    It needs no calibration: a plane's inverse depth is linear in undistorted pixels.
    """
    read = (depth_m > 0) & (weights > 0)
    if np.count_nonzero(read) < max(FEWEST_READINGS, 0.1 * np.count_nonzero(weights)):
        return None
    depth_m, weights, origin = depth_m[read].astype(float), weights[read], pixels[read].mean(axis=0)
    terms = np.column_stack([pixels[read] - origin, np.ones(len(depth_m))])
    nearness, slack = 1 / depth_m, tolerance_m(depth_m) / depth_m**2
    totals = np.cumsum(weights)
    triples = np.searchsorted(totals, _draws() * totals[-1])
    planes = np.linalg.solve(terms[triples] + 1e-7 * np.eye(3), nearness[triples, None])[..., 0]
    plane = planes[np.argmax(np.maximum(1 - ((planes @ terms.T - nearness) / slack) ** 2, 0) @ weights)]
    for _ in range(3):
        trust = terms.T * (np.maximum(1 - ((terms @ plane - nearness) / (1.5 * slack)) ** 2, 0) ** 2 * weights)
        plane = np.linalg.solve(trust @ terms + 1e-9 * np.eye(3), trust @ nearness)
    return np.array([plane[0], plane[1], plane[2] - plane[:2] @ origin])
