"""A grey plastic tote with a pile of invented products. The world's z is up, and its origin on the tote's floor."""

from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.synthetic.packaging import Brand, draw_face
from canoseg_ros.synthetic.rendering import Panel, cloud, rigid

TOTE_M = np.array([0.6, 0.38, 0.14])
PRINT_PX_PER_M = 2600
# The axes of each face (right, up, out) in the box's frame, which is the front's.
FACE_AXES = {
    "front": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "back": ((-1, 0, 0), (0, 1, 0), (0, 0, -1)),
    "left": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
    "right": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "top": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "bottom": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
}


@dataclass(frozen=True, eq=False)
class Product:
    """A printed box."""

    name: str
    size_m: Floats  # the front's width and height, then the thickness
    prints: dict[str, Image]

    @classmethod
    def invent(cls, rng: np.random.Generator, goods: str, scale: float = 1.0) -> "Product":
        brand, size_m = Brand.invent(rng, goods), rng.uniform((0.075, 0.115, 0.028), (0.11, 0.16, 0.045)).round(3)
        prints = {}
        for face, axes in FACE_AXES.items():
            width, height, _ = (np.abs(axes) @ size_m * PRINT_PX_PER_M).round().astype(int).tolist()
            prints[face] = draw_face(rng, brand, (width, height), back=face in ("back", "left", "bottom"))
        return cls(f"{brand.name.lower()}_{goods}", size_m * scale, prints)

    def panels(self, world_from_box: Floats) -> list[Panel]:
        panels = []
        for face, axes in FACE_AXES.items():
            size_m, rotation = np.abs(axes) @ self.size_m, np.transpose(axes)
            pose = world_from_box @ rigid(rotation, rotation[:, 2] * size_m[2] / 2)
            panels.append(Panel(self.prints[face], size_m[:2], pose, self.name, face))
        return panels


def turn(x: float = 0, y: float = 0, z: float = 0) -> Floats:
    """The rotation matrix of a rotation vector."""
    return cv2.Rodrigues(np.array([x, y, z], float))[0]


def _plastic(rng: np.random.Generator, size_m: Floats, rib_px: int) -> Image:
    width, height = (size_m * 1500).astype(int).tolist()
    shade = 1 + 0.025 * cloud(rng, (height, width), 7) + 0.015 * cloud(rng, (height, width), 200)
    for x in range(rib_px // 2, width, rib_px):
        shade[:, x : x + 9] *= np.array([0.72, 0.85, 1.1, 1.12, 1.12, 1.1, 1.05, 0.85, 0.7])[: width - x]
    for start in rng.random((25, 2)) * (width, height):  # scuffs
        end = start + rng.normal(0, 25, 2)
        cv2.line(shade, start.astype(int).tolist(), end.astype(int).tolist(), rng.uniform(0.9, 1.15))
    return np.clip(shade[..., None] * (150, 128, 108), 0, 255).astype(np.uint8)


def empty_tote(rng: np.random.Generator) -> list[Panel]:
    """The tote, on a wooden bench."""
    grain = cv2.resize(cloud(rng, (700, 12), 160), (1000, 700)) + 0.6 * cloud(rng, (700, 1000), 9)
    wood = np.clip((1 + 0.06 * grain[..., None]) * (118, 160, 196), 0, 255).astype(np.uint8)
    wood[::70] //= 2
    panels = [
        Panel(wood, np.array([2.0, 1.4]), rigid(np.eye(3), (0, 0, -0.004))),
        Panel(_plastic(rng, TOTE_M[:2], 150), TOTE_M[:2], np.eye(4)),
    ]
    for side in range(4):
        length, reach, height = TOTE_M[side % 2], TOTE_M[1 - side % 2] / 2, TOTE_M[2]
        around, wall, rim = (
            rigid(turn(z=side * np.pi / 2), (0, 0, 0)),
            np.array([length, height]),
            np.array([length + 0.04, 0.02]),
        )
        plastic = _plastic(rng, wall, 60)
        cv2.line(plastic, (plastic.shape[1] // 2 - 60, 50), (plastic.shape[1] // 2 + 60, 50), (42, 38, 36), 36)
        panels += [
            Panel(plastic, wall, around @ rigid(turn(x=np.pi / 2), (0, reach, height / 2))),
            Panel(_plastic(rng, rim, 4000), rim, around @ rigid(np.eye(3), (0, reach + 0.01, height))),
        ]
    return panels


def drop(rng: np.random.Generator, sizes_m: list[Floats], tries: int = 40) -> list[Floats]:
    """world_from_box for boxes put in one after another, each at the lowest of a few random spots."""
    poses: list[Floats] = []
    lying: list[tuple[cv2.typing.RotatedRect, float]] = []  # footprints in millimetres, and heights of their tops
    for size_m in sizes_m:
        spots = []
        for _ in range(tries):
            yaw = rng.uniform(-np.pi, np.pi)
            centre = rng.uniform(-0.5, 0.5, 2) * (TOTE_M[:2] - abs(turn(z=yaw)[:2, :2]) @ size_m[:2] - 0.01)
            footprint = ((1000 * centre).tolist(), (1000 * size_m[:2]).tolist(), float(np.degrees(yaw)))
            under = [(top, other) for other, top in lying if cv2.rotatedRectangleIntersection(footprint, other)[0]]
            rest_m, support = max(under, default=(0.0, footprint), key=lambda item: item[0])
            spots.append((rest_m, support, centre, yaw, footprint))
        rest_m, support, centre, yaw, footprint = min(spots, key=lambda spot: spot[0])
        away = centre - np.array(support[0]) / 1000  # a box leans over the edge of its support
        lean = turn(-1.6 * away[1], 1.6 * away[0]) @ turn(z=yaw) @ turn(y=np.pi * (rng.random() < 0.25))
        height_m = rest_m + size_m[2] / 2 + 0.1 * np.linalg.norm(away)
        poses.append(rigid(lean, (*centre, height_m)))
        lying.append((footprint, height_m + abs(lean[2]) @ size_m / 2))
    return poses
