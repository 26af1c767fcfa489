"""The sample that the demo, the tests and the benchmarks run on."""

import json
from pathlib import Path

import cv2
import numpy as np
import yaml

from canoseg_ros.arrays import Floats
from canoseg_ros.frames.camera import Camera
from canoseg_ros.frames.frame import Frame
from canoseg_ros.synthetic.packaging import GOODS
from canoseg_ros.synthetic.rendering import Panel, View, cloud, expose, frame_from_texture, looking_at, render
from canoseg_ros.synthetic.tote import Product, drop, empty_tote

LAMP = np.array([-0.45, 0.3, 1.3])
EYE = np.array([0.02, -0.12, 0.72])
EARLIER_EYES = np.array([[-0.16, -0.05, 0.74], [0.17, -0.03, 0.73], [0.0, 0.1, 0.75], [-0.04, -0.22, 0.72]])
KINDS = 4


class Sample:
    """A tote of `boxes` copies of a few known products, and one unknown product that was put in last."""

    def __init__(self, seed: int = 0, size: tuple[int, int] = (1280, 720), boxes: int = 7) -> None:
        self.rng = rng = np.random.default_rng(seed)
        scale = min(1.0, (7 / boxes) ** 0.5)
        *self.products, self.unknown = (
            Product.invent(rng, str(goods), scale) for goods in rng.permutation(GOODS)[: KINDS + 1]
        )
        pile = [*(self.products[number % KINDS] for number in range(boxes)), self.unknown]
        self.panels = empty_tote(rng)
        for product, pose in zip(pile, drop(rng, [product.size_m for product in pile]), strict=True):
            self.panels += product.panels(pose)
        (width, height), focal = size, min(0.8 * size[0], 1.27 * size[1])
        matrix = np.array([[focal, 0, 0.503 * width], [0, focal, 0.496 * height], [0, 0, 1]])
        self.camera = Camera(width, height, matrix, np.zeros(5))

    def shoot(self, panels: list[Panel], camera_from_world: Floats) -> tuple[Frame, View]:
        """A frame with a camera's faults, and the exact view behind it."""
        view = render(panels, self.camera, camera_from_world, LAMP)
        depth_m = view.depth_m + 0.0007 * cloud(self.rng, view.depth_m.shape, 120)
        depth_m[cv2.dilate(view.depth_m, np.ones((3, 3))) - view.depth_m > 0.02] = 0
        return Frame(expose(self.rng, view.bgr, 0.7, 2.0), self.camera, depth_m), view

    def truth(self, view: View, camera_from_world: Floats) -> list[dict[str, object]]:
        """The known faces in a view of `panels`."""
        known, faces = {product.name for product in self.products}, []
        for number in np.unique(view.panel[view.panel >= 0]):
            panel = self.panels[number]
            if panel.object in known:
                homography = frame_from_texture(panel, self.camera, camera_from_world)
                outline = np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]]) * panel.texture.shape[1::-1] - 0.5
                corners = cv2.perspectiveTransform(outline, homography)[0]
                faces.append(
                    {
                        "panel": int(number),
                        "object": panel.object,
                        "face": panel.face,
                        "corners": corners.tolist(),
                        "visible": float((view.panel == number).sum() / cv2.contourArea(corners.astype(np.float32))),
                        "camera_from_face": (camera_from_world @ panel.world_from_panel).tolist(),
                    }
                )
        return faces


def write_photos(folder: Path, products: list[Product]) -> None:
    """One photo per face, and faces.csv."""
    rows = ["object,face,width_mm,height_mm"]
    for product in products:
        (folder / product.name).mkdir(parents=True, exist_ok=True)
        for panel in product.panels(np.eye(4)):
            cv2.imwrite(str(folder / product.name / f"{panel.face}.jpg"), panel.texture)
            rows.append(f"{product.name},{panel.face},{1000 * panel.size_m[0]:.1f},{1000 * panel.size_m[1]:.1f}")
    (folder / "faces.csv").write_text("\n".join(rows) + "\n")


def _write_camera(path: Path, camera: Camera) -> None:
    matrices = {
        "camera_matrix": camera.matrix,
        "distortion_coefficients": camera.distortion[None],
        "rectification_matrix": np.eye(3),
        "projection_matrix": camera.matrix @ np.eye(3, 4),
    }
    stored = {name: {"rows": len(m), "cols": len(m[0]), "data": m.ravel().tolist()} for name, m in matrices.items()}
    sizes = {"image_width": camera.width, "image_height": camera.height}
    path.write_text(yaml.safe_dump({**sizes, "camera_name": "sample", "distortion_model": camera.model, **stored}))


def write_sample(
    folder: Path, seed: int = 0, size: tuple[int, int] = (1280, 720), boxes: int = 7, frames: int = 3
) -> None:
    """Write photos/, camera.yaml, frames/, depth/, truth.json, and t1/: the tote before the unknown product came."""
    sample, truth = Sample(seed, size, boxes), {}
    write_photos(folder / "photos", sample.products)
    _write_camera(folder / "camera.yaml", sample.camera)
    for name in ("frames", "depth", "t1"):
        (folder / name).mkdir(exist_ok=True)
    for number in range(frames):
        pose = looking_at(EYE + np.array([0.004 * np.sin(number / 2), 0, 0]), np.zeros(3))
        frame, view = sample.shoot(sample.panels, pose)
        assert frame.depth_m is not None
        cv2.imwrite(str(folder / "frames" / f"{number:04}.jpg"), frame.bgr)
        cv2.imwrite(str(folder / "depth" / f"{number:04}.png"), np.rint(1000 * frame.depth_m).astype(np.uint16))
        unknown = cv2.boundingRect((view.panel >= len(sample.panels) - 6).astype(np.uint8))
        truth[f"{number:04}.jpg"] = {"faces": sample.truth(view, pose), "unknown_xywh": unknown}
    for number, eye in enumerate(EARLIER_EYES):
        frame, _ = sample.shoot(sample.panels[:-6], looking_at(eye, np.zeros(3)))
        cv2.imwrite(str(folder / "t1" / f"{number}.jpg"), frame.bgr)
    (folder / "truth.json").write_text(json.dumps(truth))
