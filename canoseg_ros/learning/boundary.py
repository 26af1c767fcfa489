"""A face's outline from its sightings: the outermost edge that all of them show in the same place.

Beyond it, the background, the box's sides and its shadow all move with the view. That holds on one plain tray too.
"""

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.catalog.outline import upright
from canoseg_ros.learning.sightings import View

FEWEST_VIEWS = 3
RAYS = 360
_LOG = np.log(np.arange(256, dtype=np.float32) + 20)
FAINTEST_EDGE = 0.05  # in log units
LINE_PX = 2.5
SNAP_PX = 4.0
LEAST_SUPPORT = 0.5  # of the rays, that must end on the outline


def logs_of(image: Image) -> Floats:
    return cv2.LUT(image, _LOG)


def _aligned(photo: Floats, views: list[View]) -> tuple[Floats, Array]:
    """Log images of the photo and the views that show one part of it, NaN outside their frames; and that part."""
    size = photo.shape[1::-1]
    hulls = [cv2.convexHull(view.matched.astype(np.int32)) for view in views]
    masks = np.array([cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), hull, 1) for hull in hulls]).view(bool)
    votes = masks.sum(axis=0)
    core, logs = votes >= 0.6 * votes.max(), [photo]
    for view, mask in zip(views, masks, strict=True):
        if np.count_nonzero(mask & core) > 0.3 * np.count_nonzero(core):
            inner = view.photo_from_frame @ np.array([[1, 0, 1], [0, 1, 1], [0, 0, 201]])
            inside = cv2.warpPerspective(np.ones((200, 200), np.uint8), inner, size, flags=cv2.INTER_NEAREST)
            logs.append(logs_of(view.image()))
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
    """From the middle of the face, each ray's last lasting edge before the views start to differ; and that middle."""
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
    usual, lasting = _quantile(steps, 0.5), _quantile(np.linalg.norm(steps, axis=3), 0.25)
    change = _quantile(np.linalg.norm(steps - usual, axis=3), 0.6)
    texture = cv2.dilate(np.linalg.norm(usual, axis=2), np.ones((1, 5)))  # sharp print differs with focus and slant
    in_core = _sample(core.view(np.uint8)[None], points)[0] > 0
    limit = 2.5 * np.quantile(change[in_core], 0.25) + 0.01 + 0.25 * texture
    outside = ((points < 0) | (points > size - 1)).any(axis=2) | np.isnan(lasting)
    changing = cv2.erode(((change > limit) & ~in_core).view(np.uint8), np.ones((1, 3))) > 0
    reach = np.argmax(changing | outside, axis=1)[:, None] + 5
    lasting[outside] = 0
    place = np.arange(lasting.shape[1])
    beyond = cv2.blur(lasting, (8, 1), anchor=(0, 0))[:, (place + 4).clip(max=place[-1])]
    edge = (lasting >= cv2.dilate(lasting, np.ones((1, 3)))) & (lasting > 2 * beyond + FAINTEST_EDGE) & (place < reach)
    edge[:, :-6] &= ~in_core[:, 6:]
    return points[np.arange(RAYS), (edge * place).max(axis=1)][edge.any(axis=1)], centre


def _four_sides(ends: Floats, centre: Floats, core: Floats) -> Floats | None:
    """The quadrilateral around the (n, 2) core that most ray ends lie on."""
    rng, left, lines = np.random.default_rng(0), ends - centre, list[list[float]]()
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
        new &= (normals @ (core - centre).T > offsets[:, None] + 3).mean(axis=1) < 0.03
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
    """Move each side, to a part of a pixel, to where the step across it differs most between the views."""
    lines, across = [], np.arange(-2 * SNAP_PX, 2 * SNAP_PX + 0.1, 0.25)
    shares, shifts = np.linspace(0.06, 0.94, 40), np.arange(-SNAP_PX, SNAP_PX + 0.1, 0.25)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        outwards = (end - start)[::-1] * (1, -1) / np.linalg.norm(end - start)
        profiles = _sample(logs, (start + shares[:, None] * (end - start))[:, None] + across[:, None] * outwards)
        steps = profiles[:, :, 6:] - profiles[:, :, :-6]
        differences = np.linalg.norm(steps - _quantile(steps, 0.5), axis=3)
        change = np.sqrt(np.nansum(differences, axis=0) / np.isfinite(differences).sum(axis=0).clip(1))
        places = (1 - shares) * shifts[:, None, None] + shares * shifts[:, None]
        strength = change[np.arange(len(shares)), np.rint((places - across[3]) / 0.25).astype(int)].mean(axis=2)
        at_start, at_end = np.unravel_index(np.argmax(strength), strength.shape)
        line = np.cross([*(end + shifts[at_end] * outwards), 1], [*(start + shifts[at_start] * outwards), 1])
        lines.append(line / np.hypot(*line[:2]))
    return _crossings(np.array(lines))


def _varies_outside(logs: Floats, corners: Floats) -> bool:
    """Whether the photo's pixels outside these corners differ between the views far more than those inside."""
    inside = cv2.fillConvexPoly(np.zeros(logs.shape[1:3], np.uint8), corners.round().astype(np.int32), 1).view(bool)[
        ::3, ::3
    ]
    sparse = logs[:, ::3, ::3]
    outside = ~inside & np.isfinite(sparse[0, ..., 0])
    sparse = sparse - np.nanmedian(sparse[:, inside], axis=1)[:, None, None]
    change = _quantile(np.linalg.norm(sparse - _quantile(sparse, 0.5), axis=3), 0.6)
    return bool(outside.any() and np.median(change[outside]) > 1.5 * np.median(change[inside]))


def find_boundary(photo: Floats, views: list[View]) -> tuple[Floats, bool] | None:
    """The face's corners, clockwise from the top left, and whether the rest of the photo is clearly something else.

    `photo` is log colours on the views' canvas, with NaN around it. None if the views show no outline.
    """
    logs, core = _aligned(photo, views)
    if len(logs) <= FEWEST_VIEWS or core.sum() < 100:
        return None
    corners = _four_sides(*_ray_ends(logs, core), np.argwhere(core[::4, ::4])[:, ::-1] * 4)
    for _ in range(2):
        corners = None if corners is None else _snapped(logs, corners)
    return None if corners is None else (upright(corners), _varies_outside(logs, corners))
