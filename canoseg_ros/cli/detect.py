"""`canoseg detect`: faces, masks, poses and grasps in recorded frames."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from canoseg_ros.cli.options import Subparsers, add_inputs, add_outputs, add_settings, read_inputs, read_settings
from canoseg_ros.errors import CanosegError
from canoseg_ros.settings import RegistrationSettings, SegmentationSettings

if TYPE_CHECKING:
    from canoseg_ros.cli.batch import SaveMask
    from canoseg_ros.results import Plane


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("detect", help="find the catalog's faces, their masks, poses and grasps")
    parser.add_argument("catalog", type=Path, metavar="CATALOG")
    add_inputs(parser, geometry=True)
    add_outputs(parser)
    parser.add_argument("--expect", nargs="+", default=[], metavar="OBJECT", help="look only for these objects")
    add_settings(parser, RegistrationSettings, SegmentationSettings)
    parser.set_defaults(run=_detect)


def _detect(args: argparse.Namespace) -> None:
    from canoseg_ros.catalog.catalog import Catalog
    from canoseg_ros.catalog.photos import known_objects

    settings = read_settings(args, RegistrationSettings), read_settings(args, SegmentationSettings)
    catalog = Catalog.open(args.catalog)
    if not catalog.faces:
        raise CanosegError(f"catalog {args.catalog} is empty; add photos with `canoseg catalog add`")
    expected = known_objects(args.expect, {face.object for face in catalog.faces})
    inputs = read_inputs(args)

    # These take seconds to import, so the arguments are checked first.
    from canoseg_ros.cli.batch import run_batch
    from canoseg_ros.frames.overlay import draw_planes
    from canoseg_ros.parallel import together
    from canoseg_ros.picking import Picker

    picker = Picker(catalog, *settings)
    picker.warm_up()
    run_batch(
        args,
        inputs,
        lambda frame: picker.detect(frame, expected),
        lambda planes, save_mask: {"planes": together(lambda plane: _describe(plane, save_mask), planes)},
        draw_planes,
    )


def _describe(plane: "Plane", save_mask: "SaveMask") -> dict[str, Any]:
    found, grasp = plane.registration, plane.grasp
    metric = asdict(grasp.pose) if grasp and grasp.pose else {"position": None, "orientation": None}
    return {
        "id": found.id,
        "object": found.object,
        "face": found.face,
        "score": found.score,
        "runner_up": found.runner_up and asdict(found.runner_up),
        "ambiguous": found.ambiguous,
        "visible": plane.visible,
        "homography": found.homography,
        "corners": found.corners.astype(float).round(2),
        "keypoints": {
            "photo": found.photo_keypoints.astype(float).round(1),
            "frame": found.frame_keypoints.astype(float).round(1),
        },
        "mask": save_mask(found.id, plane.mask.full()),
        "provisional": plane.provisional,
        "box": plane.box,
        "size_m": plane.size_m,
        "thickness_m": plane.thickness_m,
        "pose": plane.pose and asdict(plane.pose),
        "grasp": grasp and {"pixel": grasp.pixel, **metric, "clearance_m": grasp.clearance_m},
        "no_grasp_reason": plane.no_grasp_reason,
        "warning": plane.warning,
    }
