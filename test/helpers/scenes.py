"""Small scenes of invented packaging, with exact truth."""

import cv2
import numpy as np

from canoseg_ros.catalog.editing import build_catalog
from canoseg_ros.catalog.photos import FacePhoto
from canoseg_ros.frames.camera import Camera
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import UNIT_SQUARE, image_from_face, project
from canoseg_ros.synthetic.packaging import Brand, draw_face
from canoseg_ros.synthetic.rendering import Panel, cloud, expose, frame_from_texture, rasterise, rigid
from canoseg_ros.synthetic.tote import turn

CAMERA = Camera(640, 480, np.array([[620.0, 0, 331], [0, 615, 228], [0, 0, 1]]), np.zeros(5))
SIZE_M = (0.1, 0.15)
FLOOR_M = 0.75


def print_of(seed, size=(260, 390)):
    rng = np.random.default_rng(seed)
    return draw_face(rng, Brand.invent(rng), size)


def catalog_of(folder, prints, sizes=None):
    """A catalog of {name: print}, each with the one face `front`. `sizes` overrides SIZE_M."""
    folder.mkdir(exist_ok=True)
    photos = []
    for name, image in prints.items():
        cv2.imwrite(str(folder / f"{name}.png"), image)
        photos.append(FacePhoto(name, "front", folder / f"{name}.png", (sizes or {}).get(name, SIZE_M)))
    return build_catalog(photos, folder / "catalog").catalog


def panel(image, x=0.0, y=0.0, z=0.55, spin=0.0, tilt=(0.0, 0.0), size_m=SIZE_M):
    """A face in the camera's frame. Angles are degrees."""
    rotation = turn(*np.radians(tilt)) @ turn(z=np.radians(spin)) @ np.diag([1.0, -1, -1])
    return Panel(image, np.array(size_m), rigid(rotation, (x, y, z)))


def shoot(*panels, depth=False, camera=CAMERA, seed=0, stamp_s=None):
    """A frame of the panels over a plain floor, and the number of the panel at each pixel."""
    rng, view = np.random.default_rng(seed), rasterise(panels, camera, np.eye(4))
    floor = view.panel < 0
    view.bgr[floor] = ((1 + 0.04 * cloud(rng, floor.shape, 30))[..., None] * (120, 135, 150))[floor]
    view.depth_m[floor] = FLOOR_M
    depth_m = view.depth_m + 0.0005 * cloud(rng, floor.shape, 80) if depth else None
    return Frame(expose(rng, 0.9 * view.bgr, 0.7, 2), camera, depth_m, stamp_s), view.panel


def corners_of(shown, camera=CAMERA):
    frame_from_face = frame_from_texture(shown, camera, np.eye(4)) @ image_from_face(*shown.texture.shape[1::-1])
    return project(frame_from_face, UNIT_SQUARE)


def rotation_of(pose):
    x, y, z, w = pose.orientation
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def pose_error(pose, camera_from_face):
    """Millimetres and degrees."""
    truth = np.asarray(camera_from_face)
    angle = np.linalg.norm(cv2.Rodrigues(rotation_of(pose).T @ truth[:3, :3])[0])
    return 1000 * np.linalg.norm(pose.position - truth[:3, 3]), np.degrees(angle)


def iou(a, b):
    a, b = a > 0, b > 0
    return (a & b).sum() / (a | b).sum()
