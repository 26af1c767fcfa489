"""`canoseg changes`: what appeared or vanished in recorded frames since a scene was stored."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from canoseg_ros.change.settings import ChangeSettings, ModelSettings
from canoseg_ros.cli.options import Subparsers, add_inputs, add_outputs, add_settings, read_inputs, read_settings

if TYPE_CHECKING:
    from canoseg_ros.change.results import ChangeReport
    from canoseg_ros.cli.batch import SaveMask


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("changes", help="outline what appeared or vanished since a scene was stored")
    parser.add_argument("scene", type=Path, metavar="SCENE")
    add_inputs(parser)
    add_outputs(parser)
    add_settings(parser, ChangeSettings, ModelSettings, without=("panoptic_config", "panoptic_weights"))
    parser.set_defaults(run=_changes)


def _changes(args: argparse.Namespace) -> None:
    from canoseg_ros.change.scene import Scene

    settings = read_settings(args, ChangeSettings), read_settings(args, ModelSettings)
    scene, inputs = Scene.open(args.scene), read_inputs(args)

    # These take seconds to import, so the arguments are checked first.
    from canoseg_ros.change.detector import ChangeDetector
    from canoseg_ros.change.overlay import draw_changes
    from canoseg_ros.cli.batch import run_batch

    statuses = []

    def describe(report: "ChangeReport", save_mask: "SaveMask") -> dict[str, Any]:
        statuses.append(report.status)
        return {
            "status": report.status,
            "comparable": round(report.comparable, 3),
            "labels": save_mask(0, report.labels()),
            "changes": [
                {
                    "kind": c.kind,
                    "score": round(c.score, 3),
                    "instance": c.instance,
                    "mask": save_mask(n, c.mask.full()),
                }
                for n, c in enumerate(report.changes, 1)
            ],
        }

    run_batch(args, inputs, ChangeDetector(scene, *settings).detect, describe, draw_changes)
    if elsewhere := statuses.count("other_place"):
        logging.warning(
            "%d of %d frames show another place than %s, and were not compared", elsewhere, len(statuses), args.scene
        )
