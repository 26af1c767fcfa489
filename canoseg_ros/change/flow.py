"""Where the patches of one picture lie in another: a homography through mutual matches, bent to follow parallax."""

from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.change.grids import centres, squared_distances

MIN_SIMILARITY = 0.35
DISTINCT = 0.08  # the lead over its rivals at which a match counts in full
MIN_MATCHES = 12
MAX_MATCHES = 240  # the fit's cost is cubic in their number
TOLERANCES = (2.0, 1.5, 1.0, 1.0)  # of the rounds of reweighting
PARALLAX, PARALLAX_REACH, MATCH_NOISE = 1.8, 8.0, 0.35  # in patches
SUPPORT_REACH = 5.0


@dataclass(frozen=True, eq=False)
class Flow:
    """Per patch of the source picture, row by row."""

    positions: Floats  # (patches, 2) in the target
    inside: Array  # whether that is within the target
    support: Floats  # the trusted matches nearby, as a Gaussian-weighted count; 0 outside the target


def _peaks(similarity: Floats, best: Array, grid: tuple[int, ...]) -> Floats:
    """Each row's peak to a fraction of a patch: the soft maximum over the 3×3 patches around `best`."""
    around = (centres(grid)[best, None] + centres((3, 3)) - 1).clip(0, np.array(grid[::-1], np.float32) - 1)
    values = np.take_along_axis(similarity, (around[..., 1] * grid[1] + around[..., 0]).astype(int), 1)
    weights = np.exp((values - values.max(1, keepdims=True)) / 0.03)
    return (weights[..., None] * around).sum(1) / weights.sum(1, keepdims=True)


def _covariance(a: Floats, b: Floats) -> Floats:
    """Of the parallax at two sets of positions: Matérn 3/2."""
    distance = np.sqrt(3 * squared_distances(a, b)) / PARALLAX_REACH
    return PARALLAX**2 * (1 + distance) * np.exp(-distance)


def _runner_up(similarity: Floats, best: Array, grid: tuple[int, ...]) -> Floats:
    """Each row's best value away from its peak."""
    patches = centres(grid)
    return np.where(squared_distances(patches[best], patches) > 5, similarity, 0).max(1)


def find_flow(
    similarity: Floats, source_grid: tuple[int, ...], target_grid: tuple[int, ...], usable: Array
) -> Flow | None:
    """Fit the flow to the `usable` rows of (source, target) cosines. None if the pictures share too little."""
    forward, backward, best = similarity.argmax(1), similarity.argmax(0), similarity.max(1)
    mutual = np.flatnonzero((backward[forward] == np.arange(len(forward))) & (best > MIN_SIMILARITY) & usable)
    if len(mutual) < MIN_MATCHES:
        return None
    represents = max(len(mutual) / MAX_MATCHES, 1)
    mutual = np.random.default_rng(0).permutation(mutual)[:MAX_MATCHES]
    rivals = _runner_up(similarity[mutual], forward[mutual], target_grid)
    rivals += _runner_up(similarity[:, forward[mutual]].T, mutual, source_grid)
    # One piece of plain floor matches any other, which says nothing about what the view saw.
    distinct = np.clip((best[mutual] - rivals / 2) / DISTINCT, 0.1, 1.5)
    strength = distinct * (best[mutual] - MIN_SIMILARITY) / (1 - MIN_SIMILARITY)
    order = np.argsort(-strength)  # RHO tries the first matches first
    patches, mutual, strength = centres(source_grid), mutual[order], strength[order]
    source, target = patches[mutual], _peaks(similarity[mutual], forward[mutual], target_grid)
    homography, inliers = cv2.findHomography(source, target, cv2.RHO, 1.5, maxIters=500)
    if homography is None or not inliers.any():
        return None
    rays = np.column_stack([patches, np.ones(len(patches))]) @ homography.T
    rays /= np.median(rays[mutual[inliers.ravel() > 0], 2])
    planar = rays[:, :2] / np.maximum(rays[:, 2:], 0.3)  # the plane's horizon may cross the picture

    # A Gaussian process explains what the plane leaves. Each match is weighted by how well the others predict it.
    parallax, covariance = target - planar[mutual], _covariance(source, source)
    error = np.linalg.norm(parallax, axis=1)
    for tolerance in TOLERANCES:
        trust = strength / (1 + (error / tolerance) ** 2) ** 2 * (error < 3 * tolerance)
        precision = np.linalg.inv(covariance + np.diag(MATCH_NOISE**2 / (trust + 1e-6)))
        weights = precision @ parallax
        error = np.linalg.norm(weights, axis=1) / np.diag(precision)
    trust = represents * strength / (1 + (error / TOLERANCES[-1]) ** 2) ** 2
    positions = (planar + _covariance(patches, source) @ weights).astype(np.float32)
    inside = ((positions > -0.5) & (positions < np.array(target_grid[::-1]) - 0.5)).all(1)
    support = np.exp(squared_distances(patches, source) / (-2 * SUPPORT_REACH**2)) @ trust
    return Flow(positions, inside, (support * inside).astype(np.float32))
