"""Where the face is in its photo."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.geometry import area_of, face_from_image, project, quad_from_face, sides_of

Points = tuple[tuple[float, float], ...]
Source = Literal["cropped", "background", "learned", "unknown"]
OFF_GROUND = 18  # grey levels from a plain ground's colour
SHAPE_TOLERANCE = 0.12  # between the proportions of a face's size and of its outline


def points_of(array: Floats) -> Points:
    return tuple((round(x, 5), round(y, 5)) for x, y in array.tolist())


@dataclass(frozen=True)
class Outline:
    """Points are shares of the photo's width and height."""

    source: Source
    corners: Points = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))  # clockwise from the face's top left
    silhouette: Points = ()  # a convex polygon, where the corners only frame a product of another shape

    @property
    def provisional(self) -> bool:
        """Whether the corners may not be those of the face."""
        return self.source == "unknown" or bool(self.silhouette)

    def aspect(self, photo_size: tuple[int, int]) -> float:
        """Width over height, as it appears in a photo of this width and height."""
        width, height = sides_of(np.multiply(self.corners, photo_size))
        return width / height


def misfit(aspect: float, size_m: tuple[float, float]) -> float:
    """How far a shape is from a size's, as a share."""
    return float(abs(np.log(aspect * size_m[1] / size_m[0])))


def upright(corners: Floats) -> Floats:
    """Four corners, clockwise and starting so that the first side points most nearly to the right."""
    corners = corners if area_of(corners) > 0 else corners[::-1]
    sides = np.roll(corners, -1, axis=0) - corners
    directions = sides / np.linalg.norm(sides, axis=1, keepdims=True)
    return np.roll(corners, -np.argmax(directions[:, 0] - np.roll(directions[:, 0], 2)), axis=0)


def fit_quad(contour: Floats) -> Floats:
    """The quadrilateral whose sides follow a roughly four-sided (n, 2) contour; rounded corners do not pull them in."""
    hull = cv2.convexHull(contour.astype(np.float32))
    simpler = (cv2.approxPolyDP(hull, share * cv2.arcLength(hull, True), True) for share in (0.02, 0.04, 0.08))
    corners = next((c[:, 0] for c in simpler if len(c) == 4), cv2.boxPoints(cv2.minAreaRect(hull)))
    corners = upright(np.asarray(corners, float))
    u, v = project(np.linalg.inv(quad_from_face(corners)), contour).T
    lines = []
    for along, across in ((u, v), (v, 1 - u), (u, 1 - v), (v, u)):
        side = contour[(abs(along - 0.5) < 0.38) & (abs(across) < 0.15)]
        if len(side) < 4:
            return corners
        dx, dy, x, y = cv2.fitLine(side.astype(np.float32), cv2.DIST_HUBER, 0, 0.01, 0.01).ravel().tolist()
        lines.append((dy, -dx, dx * y - dy * x))
    crossings = np.cross(np.roll(lines, 1, axis=0), lines)
    return crossings[:, :2] / crossings[:, 2:] if abs(crossings[:, 2]).min() > 0.2 else corners


def _shading(xs: Floats, ys: Floats) -> Floats:
    """The terms of light that falls off across a table."""
    return np.stack([np.ones_like(xs), xs, ys, xs * xs, ys * ys, xs * ys], axis=-1)


def _on_plain_background(bgra: Array) -> Outline | None:
    """The outline of one solid thing with transparency or a single colour around it."""
    height, width = bgra.shape[:2]
    corners = bgra[[0, 0, -1, -1], [0, -1, 0, -1]].astype(int)
    studio = corners[:, 3].max() < 128 or corners.min() >= 250  # a white pack may blend into studio white
    if corners[:, 3].max() < 128:
        product = bgra[..., 3] >= 128
    elif studio:
        product = bgra[..., :3].min(axis=2) < 243
    else:
        smooth = cv2.GaussianBlur(bgra[..., :3], (0, 0), 0.8)
        ys, xs = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)
        rim = np.maximum(abs(xs), abs(ys)) > 0.96
        paper = np.linalg.lstsq(_shading(xs[rim], ys[rim]), smooth[rim].astype(np.float32), rcond=None)[0]
        if np.mean(abs(smooth[rim] - _shading(xs[rim], ys[rim]) @ paper).max(axis=1) > OFF_GROUND) > 0.02:
            return None
        product = abs(smooth - _shading(xs, ys) @ paper).max(axis=2) > OFF_GROUND
    # Twice the size, so that the contour runs along the pixels' edges and not through their centres.
    solid = cv2.morphologyEx(product.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    contours = cv2.findContours(
        cv2.resize(solid, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )[0]
    parts = [(c[:, 0] - 0.5) / 2 for c in contours if cv2.contourArea(c) > 0.008 * width * height]
    if not parts:
        return None
    contour = np.concatenate(parts)
    hull = cv2.convexHull(contour.astype(np.float32))[:, 0]
    area, filled = abs(area_of(hull)), sum(abs(area_of(part)) for part in parts)
    if not 0.04 < area / (width * height) < 0.95 or filled < (0.5 if studio else 0.93) * area:
        return None
    quad, shares = fit_quad(contour), face_from_image(width, height)
    shared = cv2.intersectConvexConvex(quad.astype(np.float32), hull)[0]
    if filled > 0.93 * area and shared > 0.975 * max(area, area_of(quad)):
        return Outline("background", points_of(project(shares, quad)))
    if not studio:
        return None
    frame = upright(cv2.boxPoints(cv2.minAreaRect(hull)))
    return Outline(
        "background",
        points_of(project(shares, frame)),
        points_of(project(shares, cv2.approxPolyDP(hull, 1, True)[:, 0])),
    )


def first_outline(bgra: Array, size_m: tuple[float, float] | None) -> Outline:
    """What one photo tells. A face's own plain border looks like a background, so a given size decides."""
    photo_size = (bgra.shape[1], bgra.shape[0])
    whole = misfit(photo_size[0] / photo_size[1], size_m) if size_m else None
    found = _on_plain_background(bgra)
    if found and size_m and whole is not None and bgra[0, 0, 3] >= 128:
        fits = np.inf if found.silhouette else misfit(found.aspect(photo_size), size_m)
        large = area_of(np.array(found.corners)) > 0.6
        if whole < SHAPE_TOLERANCE and whole < fits + (0.02 if large else -0.02):
            found = None
    return found or Outline("unknown" if whole and whole > SHAPE_TOLERANCE else "cropped")
