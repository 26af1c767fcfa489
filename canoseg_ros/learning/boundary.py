"""A face's outline from its sightings: the edge between what stays the same in all of them and what does not.

Around the face, the background, the box's sides and its shadow all change with the view. That holds on one tray too.
"""

import os

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.catalog.outline import upright
from canoseg_ros.learning.sightings import View

FEWEST_VIEWS = 3
RAYS = 360
_LOG = np.log(np.arange(256, dtype=np.float32) + 20)
LINE_PX = 2.5
SNAP_PX = 4.0
LEAST_SUPPORT = 0.5  # of the rays, that must end on the outline


def _aligned(photo: Image, views: list[View]) -> tuple[Floats, Array]:
    """Log images of the photo and the views that show one part of it, NaN outside their frames; and that part."""
    size = photo.shape[1::-1]
    hulls = [cv2.convexHull(view.matched.astype(np.int32)) for view in views]
    masks = np.array([cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), hull, 1) for hull in hulls]).view(bool)
    votes = masks.sum(axis=0)
    core, logs = votes >= 0.6 * votes.max(), [cv2.LUT(photo, _LOG)]
    for view, mask in zip(views, masks, strict=True):
        if np.count_nonzero(mask & core) > 0.3 * np.count_nonzero(core):
            inner = view.photo_from_frame @ np.array([[1, 0, 1], [0, 1, 1], [0, 0, 201]])
            inside = cv2.warpPerspective(np.ones((200, 200), np.uint8), inner, size, flags=cv2.INTER_NEAREST)
            logs.append(cv2.LUT(view.image(), _LOG))
            logs[-1][inside == 0] = np.nan
    return np.array(logs), core


def _quantile(values: Floats, share: float) -> Floats:
    """Along the first axis, ignoring NaN. It is much quicker than `nanquantile`."""
    rank = np.rint(share * (np.isfinite(values).sum(axis=0, keepdims=True) - 1)).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), rank.clip(0), axis=0)[0]


def _sample(logs: Floats, points: Floats) -> Floats:
    """(images, a, b, 3) at (a, b, 2) points."""
    grid = points.astype(np.float32)
    return np.array(
        [cv2.remap(x, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for x in logs]
    )


def _ray_ends(logs: Floats, core: Array) -> tuple[Floats, Floats]:
    """From the middle of the face, where each ray meets lasting change or the photo's border; and that middle."""
    ys, xs = np.nonzero(core)
    centre, size = np.array([xs.mean(), ys.mean()]), np.array(core.shape[::-1])
    # The rays are spread like the core, so that a narrow face's ends get their share.
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    directions = (
        np.column_stack([np.cos(angles), np.sin(angles)]) @ np.linalg.cholesky(np.cov(xs, ys) + 50 * np.eye(2)).T
    )
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = centre + directions[:, None] * np.arange(0, 0.6 * np.hypot(*size), 1.5)[:, None]
    along = _sample(np.array([cv2.GaussianBlur(x, (0, 0), 1.0) for x in logs]), points)
    # Steps are compared, not colours, so that uneven light and glare do not count as change.
    steps, points = along[:, :, 3:] - along[:, :, :-3], (points[:, 3:] + points[:, :-3]) / 2
    usual = _quantile(steps, 0.5)
    change = _quantile(np.linalg.norm(steps - usual, axis=3), float(os.environ.get("Q", 0.6)))
    texture = cv2.dilate(np.linalg.norm(usual, axis=2), np.ones((1, 5)))  # sharp print differs with focus and slant
    in_core = cv2.remap(core.view(np.uint8), *points.astype(np.float32).transpose(2, 0, 1), cv2.INTER_NEAREST) > 0
    limit = (
        float(os.environ.get("N", 2.5)) * np.quantile(change[in_core], 0.25)
        + 0.01
        + float(os.environ.get("T", 0.25)) * texture
    )
    outside = ((points < -0.5) | (points > size - 0.5)).any(axis=2)
    ending = cv2.erode(((change > limit) & ~in_core).view(np.uint8), np.ones((1, 3))) > 0
    first = np.argmax(ending | outside, axis=1)
    ahead = (first[:, None] + np.arange(4)).clip(max=change.shape[1] - 1)
    peak = first + np.argmax(np.take_along_axis(np.where(outside, -1, change), ahead, axis=1), axis=1)
    return points[np.arange(RAYS), peak], centre


def _four_sides(ends: Floats, centre: Floats) -> Floats | None:
    """The quadrilateral that most ray ends lie on."""
    rng, left, lines = np.random.default_rng(0), ends - centre, []
    for _ in range(4):
        if len(left) < 8:
            return None
        first = rng.integers(len(left), size=400)
        a, b = left[first], left[(first + rng.integers(3, 50, 400)) % len(left)]
        normals = (b - a)[:, ::-1] * (1, -1) / (np.linalg.norm(b - a, axis=1, keepdims=True) + 1e-9)
        offsets = (normals * a).sum(axis=1)
        normals, offsets = normals * np.sign(offsets)[:, None], abs(offsets)
        near = abs(normals @ left.T - offsets[:, None]) < LINE_PX
        new = (normals @ np.array([line[:2] for line in lines]).reshape(-1, 2).T < 0.7).all(axis=1) & (offsets > 3)
        best = np.argmax(near.sum(axis=1) * new)
        if not new[best] or near[best].sum() < 6:
            return None
        middle = left[near[best]].mean(axis=0)
        normal = np.linalg.svd(left[near[best]] - middle, full_matrices=False)[2][1]
        normal *= np.sign(normal @ middle)
        lines.append([*normal, -normal @ middle])
        left = left[abs(left @ normal - normal @ middle) > 2 * LINE_PX]
    corners = _crossings(np.array(sorted(lines, key=lambda line: np.arctan2(line[1], line[0]))))
    supported = 1 - len(left) / len(ends) >= LEAST_SUPPORT
    return (
        corners + centre
        if corners is not None and supported and cv2.isContourConvex(corners.astype(np.float32))
        else None
    )


def _crossings(lines: Floats) -> Floats | None:
    crossings = np.cross(np.roll(lines, 1, axis=0), lines)
    return crossings[:, :2] / crossings[:, 2:] if crossings[:, 2].min() > 0.3 else None


def _snapped(logs: Floats, corners: Floats) -> Floats | None:
    """Move each side to where the step across it differs most between sightings: the true edge, to a part of a pixel."""
    lines, across = [], np.arange(-2 * SNAP_PX, 2 * SNAP_PX + 0.1, 0.25)
    shares, shifts = np.linspace(0.06, 0.94, 40), np.arange(-SNAP_PX, SNAP_PX + 0.1, 0.25)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        outwards = (end - start)[::-1] * (1, -1) / np.linalg.norm(end - start)
        profiles = _sample(logs, (start + shares[:, None] * (end - start))[:, None] + across[:, None] * outwards)
        steps = profiles[:, :, 6:] - profiles[:, :, :-6]
        change = np.sqrt(np.nanmean(np.linalg.norm(steps - _quantile(steps, 0.5), axis=3), axis=0))
        places = (1 - shares) * shifts[:, None, None] + shares * shifts[:, None]
        strength = change[np.arange(len(shares)), np.rint((places - across[3]) / 0.25).astype(int)].mean(axis=2)
        at_start, at_end = np.unravel_index(np.argmax(strength), strength.shape)
        line = np.cross([*(end + shifts[at_end] * outwards), 1], [*(start + shifts[at_start] * outwards), 1])
        lines.append(line / np.hypot(*line[:2]))
    return _crossings(np.array(lines))


def find_boundary(photo: Image, views: list[View]) -> Floats | None:
    """The face's four corners in the photo, clockwise from the top left, or None if the sightings do not show them."""
    logs, core = _aligned(photo, views)
    if len(logs) <= FEWEST_VIEWS or core.sum() < 100:
        return None
    corners = _four_sides(*_ray_ends(logs, core))
    for _ in range(2):
        corners = None if corners is None else _snapped(logs, corners)
    return None if corners is None else upright(corners)
