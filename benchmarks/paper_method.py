"""The segmentation paper's Table 4 and its r and λ ablations, on generated boxes, at a size for two cores.

python benchmarks/paper_method.py [--matchers index sift loftr superglue lightglue] [--weights FOLDER]

As in the paper, a box is turned by up to 30°, moved by up to 150 px and scaled by 0.8 to 1.2 in a 600×600 image, and
photos and frames have different backgrounds. Pose error is the median distance of the face's corners, in pixels.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from canoseg_ros import api
from canoseg_ros.geometry import UNIT_SQUARE, image_from_face, project
from canoseg_ros.paper.training import register_pairs, train_network
from canoseg_ros.settings import PaperSettings
from canoseg_ros.synthetic.packaging import one_of, random_crop
from canoseg_ros.synthetic.rendering import expose, frame_from_texture, rasterise, rigid
from canoseg_ros.synthetic.tote import FACE_AXES, Product, turn
from canoseg_ros.training.textures import load_photos, relight

CAMERA = api.Camera(600, 600, np.array([[800, 0, 299.5], [0, 800, 299.5], [0, 0, 1]]), np.zeros(0))
FACES = ("front", "back", "left")
ABLATIONS = [
    *({"radius_px": radius} for radius in (20.0, 160.0)),
    *({"regularisation": weight} for weight in (0.0, 0.001, 0.05)),
    {"summed_norms": True},
]


def shoot(
    rng: np.random.Generator, product: Product, face: str, grounds: list[np.ndarray], moved: float
) -> tuple[api.Frame, np.ndarray, np.ndarray]:
    """A frame, the face's mask and its corners."""
    axes, number = np.array(FACE_AXES[face]), list(FACE_AXES).index(face)
    size_m, rotation = abs(axes) @ product.size_m, turn(*moved * np.radians(rng.uniform(-30, 30, 3))) * (1, -1, -1)
    centre = (
        800
        * size_m[:2].max()
        / (280 * (1 + moved * rng.uniform(-0.2, 0.2)))
        * np.array([*moved * rng.uniform(-150, 150, 2) / 800, 1])
    )
    panels = product.panels(rigid(rotation @ axes, centre - rotation[:, 2] * size_m[2] / 2))
    view = rasterise(panels, CAMERA, np.eye(4))
    ground = random_crop(rng, one_of(rng, grounds), (600, 600))
    shade = np.where(view.panel == number, 0.95, 0.7).astype(np.float32)[..., None]
    bgr = expose(rng, relight(rng, np.where(view.panel[..., None] < 0, ground, shade * view.bgr)), 0.7, 2)
    frame_from_face = frame_from_texture(panels[number], CAMERA, np.eye(4)) @ image_from_face(
        *panels[number].texture.shape[1::-1]
    )
    return api.Frame(bgr), view.panel == number, project(frame_from_face, UNIT_SQUARE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--matchers", nargs="+", default=["index", "sift"], help="the ablations use the first")
    parser.add_argument("--weights", default="", help="a folder with the matchers' weights")
    parser.add_argument("--pairs", type=int, default=144)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    rng, grounds = np.random.default_rng(0), load_photos()
    faces = [
        (product, face)
        for product in (Product.invent(rng, goods) for goods in ("tea", "oats", "rice", "figs"))
        for face in FACES
    ]
    with tempfile.TemporaryDirectory() as name:
        folder, photos, outlines = Path(name), [], {}
        for number, (product, face) in enumerate(faces):
            frame, _, outlines[product.name, face] = shoot(rng, product, face, grounds[::2], 0.3)
            cv2.imwrite(str(folder / f"{number}.png"), frame.bgr)
            photos.append(api.FacePhoto(product.name, face, folder / f"{number}.png"))
        catalog = api.build_catalog(photos, folder / "catalog").catalog
        frames = [shoot(rng, *faces[k % len(faces)], grounds[1::2], 1)[0] for k in range(args.pairs)]
        tests = [((p.name, face), *shoot(rng, p, face, grounds[1::2], 1)) for p, face in faces * 4]
        for matcher in args.matchers:
            registrar = api.Registrar(
                catalog, api.RegistrationSettings(matcher=matcher, matcher_weights=args.weights, device=args.device)
            )
            pairs = register_pairs(registrar, frames)
            found = [
                (r, names, *rest)
                for names, *rest in tests
                for r in registrar.register(rest[0])[:1]
                if (r.object, r.face) == names
            ]
            errors = [
                np.linalg.norm(project(r.homography, outlines[names]) - corners, axis=1).mean()
                for r, names, _, _, corners in found
            ]
            row = {
                "matcher": matcher,
                "recognised": round(len(found) / len(tests), 3),
                "corner_px": round(np.median(errors), 2),
            }
            for change in [{}, *(ABLATIONS if matcher == args.matchers[0] else [])]:
                train_network(pairs, catalog.folder, replace(PaperSettings(args.device, args.epochs), **change), True)
                segmenter, ious = api.Segmenter(catalog, api.SegmentationSettings(args.device, "paper")), []
                for registration, _, frame, truth, _ in found:
                    mask = np.any(
                        [np.zeros_like(truth), *(p.mask.full() for p in segmenter.segment(frame, [registration]))],
                        axis=0,
                    )
                    ious.append((mask & truth).sum() / (mask | truth).sum())
                print(json.dumps({**row, **change, "iou": round(np.mean(ious), 3)}), flush=True)


if __name__ == "__main__":
    main()
