"""The plane of a face in the depth image."""

import numpy as np

from canoseg_ros.arrays import Floats
from canoseg_ros.parallel import inline, kernel

FEWEST_READINGS = 12
# How far a depth camera's reading may stray. For stereo and structured light it grows with distance squared.
TOLERANCE_M, TOLERANCE_PER_M = 0.003, 0.004
_DRAWS = np.random.default_rng(0).random((40, 3))


def tolerance_m(depth_m: Floats) -> Floats:
    return TOLERANCE_M + TOLERANCE_PER_M * depth_m**2


@inline
def _plane_through(xs: Floats, ys: Floats, zs: Floats, weights: Floats) -> tuple[float, float, float]:
    total = weights.sum() + 1e-12
    x, y, z = (weights * xs).sum() / total, (weights * ys).sum() / total, (weights * zs).sum() / total
    xx = yy = 1e-6
    xy = xz = yz = 0.0
    for k in range(len(xs)):
        dx, dy, dz = weights[k] * (xs[k] - x), weights[k] * (ys[k] - y), zs[k] - z
        xx, xy, yy, xz, yz = (
            xx + dx * (xs[k] - x),
            xy + dx * (ys[k] - y),
            yy + dy * (ys[k] - y),
            xz + dx * dz,
            yz + dy * dz,
        )
    a, b = (yy * xz - xy * yz) / (xx * yy - xy * xy), (xx * yz - xy * xz) / (xx * yy - xy * xy)
    return a, b, z - a * x - b * y


@kernel
def _fit(xs: Floats, ys: Floats, nearness: Floats, weights: Floats) -> Floats:
    strictness, totals = 1 / (TOLERANCE_M * nearness**2 + TOLERANCE_PER_M), np.cumsum(weights)
    plane, most = (0.0, 0.0, 0.0), -1.0
    for draw in _DRAWS:
        three = np.searchsorted(totals, draw * totals[-1])
        a, b, c = _plane_through(xs[three], ys[three], nearness[three], np.ones(3))
        support = 0.0
        for k in range(len(xs)):
            support += weights[k] * max(1 - ((a * xs[k] + b * ys[k] + c - nearness[k]) * strictness[k]) ** 2, 0)
        if support > most:
            plane, most = (a, b, c), support
        if most > 0.8 * totals[-1]:
            break
    for _ in range(3):
        off = (plane[0] * xs + plane[1] * ys + plane[2] - nearness) * strictness / 1.5
        plane = _plane_through(xs, ys, nearness, weights * np.maximum(1 - off**2, 0) ** 2)
    return np.array(plane)


def fit_surface(pixels: Floats, depth_m: Floats, weights: Floats) -> Floats | None:
    """The (a, b, c) with 1 / depth = a x + b y + c that most of the weight agrees with, or None without readings.

    It needs no calibration: a plane's inverse depth is linear in undistorted pixels.
    """
    read = np.flatnonzero((depth_m > 0) & (depth_m < np.inf) & (weights > 0))
    if len(read) < max(FEWEST_READINGS, 0.1 * np.count_nonzero(weights)):
        return None
    return _fit(*np.array([pixels[read, 0], pixels[read, 1], 1 / depth_m[read], weights[read]], float))
