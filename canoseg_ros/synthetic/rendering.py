"""A small renderer of textured rectangles, with depth, shadows and a camera's faults."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.frames.camera import Camera


@dataclass(frozen=True, eq=False)
class Panel:
    """A printed rectangle. Its frame is a face's: x to the print's right, y to its top, z out of it."""

    texture: Image
    size_m: Floats
    world_from_panel: Floats  # (4, 4)
    object: str = ""
    face: str = ""


@dataclass(frozen=True, eq=False)
class View:
    """What a camera sees of some panels."""

    bgr: Floats
    depth_m: Floats
    panel: Array  # index of the panel at each pixel, or -1


def rigid(rotation: Floats, position: Floats | Sequence[float]) -> Floats:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, position
    return pose


def looking_at(eye: Floats, target: Floats) -> Floats:
    """camera_from_world for an optical frame at `eye`, with the world's y up in the image."""
    forward = (target - eye) / np.linalg.norm(target - eye)
    right = np.cross(forward, (0, 1, 0))
    right /= np.linalg.norm(right)
    return np.linalg.inv(rigid(np.column_stack([right, np.cross(forward, right), forward]), eye))


def frame_from_texture(panel: Panel, camera: Camera, camera_from_world: Floats) -> Floats:
    """The homography of a panel's texture. Its third row gives depth in metres."""
    (height, width), (width_m, height_m) = panel.texture.shape[:2], panel.size_m
    x, y = width_m / width, -height_m / height
    panel_from_texture = np.array([[x, 0, x * (1 - width) / 2], [0, y, y * (1 - height) / 2], [0, 0, 0], [0, 0, 1]])
    return camera.matrix @ (camera_from_world @ panel.world_from_panel @ panel_from_texture)[:3]


def rasterise(panels: Sequence[Panel], camera: Camera, camera_from_world: Floats) -> View:
    """Unlit colour. Every panel must lie in front of the camera."""
    shape = (camera.height, camera.width)
    view = View(np.zeros((*shape, 3), np.float32), np.full(shape, 9, np.float32), np.full(shape, -1, np.int32))
    for number, panel in enumerate(panels):
        homography, (height, width) = frame_from_texture(panel, camera, camera_from_world), panel.texture.shape[:2]
        corners = cv2.perspectiveTransform(
            np.array([[[-1.0, -1], [width, -1], [width, height], [-1, height]]]), homography
        )[0]
        left, top = np.clip(corners.min(axis=0), 0, shape[::-1]).astype(int)
        right, bottom = np.clip(corners.max(axis=0) + 1, 0, shape[::-1]).astype(int)
        if np.linalg.det(homography) <= 0 or right <= left or bottom <= top:
            continue
        xs, ys = np.arange(left, right, dtype=np.float32), np.arange(top, bottom, dtype=np.float32)[:, None]
        u, v, nearness = (a * xs + b * ys + c for a, b, c in np.linalg.inv(homography).astype(np.float32))
        depth, window = 1 / np.maximum(nearness, 1e-3), np.s_[top:bottom, left:right]
        u, v = u * depth, v * depth
        seen = (abs(2 * u + 1 - width) <= width) & (abs(2 * v + 1 - height) <= height) & (depth < view.depth_m[window])
        shrink = np.sqrt(width * height / max(cv2.contourArea(corners.astype(np.float32)), 1))
        texture = cv2.GaussianBlur(panel.texture, (0, 0), min(0.4 * shrink, 4))
        colour = cv2.remap(texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        np.copyto(view.bgr[window], colour, where=seen[..., None])
        np.copyto(view.depth_m[window], depth, where=seen)
        view.panel[window][seen] = number
    return view


def render(panels: Sequence[Panel], camera: Camera, camera_from_world: Floats, lamp: Floats) -> View:
    """Colour under one lamp above the world's origin, with its shadows and gloss."""
    view, world_from_camera = rasterise(panels, camera, camera_from_world), np.linalg.inv(camera_from_world)
    grid = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))).astype(np.float32)
    rays = cv2.transform(grid, np.linalg.inv(camera.matrix))
    points = cv2.transform(rays * view.depth_m[..., None], world_from_camera[:3])
    normals = np.array([panel.world_from_panel[:3, 2] for panel in panels], np.float32)[view.panel]

    lamp_camera = Camera(480, 480, np.array([[620.0, 0, 240], [0, 620, 240], [0, 0, 1]]), np.zeros(0))
    lamp_from_world = looking_at(lamp, np.zeros(3))
    nearest_m = rasterise(panels, lamp_camera, lamp_from_world).depth_m
    u, v, z = cv2.split(cv2.transform(points + 0.004 * normals, lamp_camera.matrix @ lamp_from_world[:3]))
    lit = (
        z
        < cv2.remap(nearest_m, cv2.divide(u, z), cv2.divide(v, z), cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        + 0.002
    )
    blur = camera.width // 160 * 2 + 1
    light = cv2.blur(cv2.blur(lit.astype(np.float32), (blur, blur)), (blur, blur))
    height = np.maximum(points[..., 2], -0.05)
    hollow = np.clip(16 * (cv2.blur(cv2.blur(height, (3 * blur, 3 * blur)), (3 * blur, 3 * blur)) - height), 0, 0.6)

    def unit(vectors: Floats) -> Floats:
        return vectors / np.sqrt(np.einsum("ijk,ijk->ij", vectors, vectors))[..., None]

    to_lamp, to_eye = (unit(place.astype(np.float32) - points) for place in (lamp, world_from_camera[:3, 3]))
    diffuse = np.einsum("ijk,ijk->ij", normals, to_lamp).clip(0)
    gloss = np.einsum("ijk,ijk->ij", normals, unit(to_lamp + to_eye)).clip(0.8) ** 150
    shade = 0.55 * (1 - hollow) + 0.47 * light * diffuse
    return View(view.bgr * shade[..., None] + (30 * light * gloss)[..., None], view.depth_m, view.panel)


def cloud(rng: np.random.Generator, shape: tuple[int, ...], cells: int) -> Floats:
    """Smooth noise of about unit spread, with `cells` bumps across."""
    return cv2.resize(
        rng.standard_normal((cells, cells), np.float32), (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC
    )


def expose(rng: np.random.Generator, bgr: Floats, blur_px: float, noise: float) -> Image:
    """Lens blur and sensor noise."""
    grain = rng.standard_normal(bgr.shape, np.float32)
    return np.clip(cv2.GaussianBlur(bgr, (0, 0), blur_px) + noise * grain + 0.5, 0, 255).astype(np.uint8)
