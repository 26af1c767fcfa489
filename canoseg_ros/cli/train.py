"""`canoseg train`: learn from unlabelled frames."""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from canoseg_ros.cli.options import Subparsers, add_inputs, add_settings, read_inputs, read_settings
from canoseg_ros.errors import CanosegError
from canoseg_ros.settings import METHODS, PaperSettings, RegistrationSettings

if TYPE_CHECKING:
    from canoseg_ros.frames.frame import Frame
    from canoseg_ros.frames.sources import Inputs
    from canoseg_ros.learning.outlines import Lesson

LOG = logging.getLogger(__name__)


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("train", help="learn where each face is in its photo, from unlabelled frames")
    parser.add_argument("catalog", type=Path, metavar="CATALOG")
    add_inputs(parser, geometry=True)
    parser.add_argument("--method", choices=METHODS, default=METHODS[0], help="learn outlines, or the paper's network")
    add_settings(parser, RegistrationSettings, PaperSettings)
    parser.set_defaults(run=_train)


def _frames(inputs: "Inputs") -> Iterator["Frame"]:
    from tqdm import tqdm

    read = 0
    for _, load in tqdm(inputs.pending(), "Registering", inputs.count, unit="frame", disable=None):
        try:
            yield load()
            read += 1
        except CanosegError as error:
            LOG.warning("skipped %s", error)
    if not read:
        raise CanosegError("none of the frames could be read")


def _report(lesson: "Lesson") -> None:
    print(f"{len(lesson.learned)} of {len(lesson.catalog.faces)} faces got a new outline")
    for face, count in lesson.rare.items():
        print(f"seen too rarely: {face.object}/{face.face} (places: {count}; outline: {face.outline.source})")
    for face in lesson.unclear:
        print(f"no clear outline: {face.object}/{face.face}; show it uncovered in more places, or crop its photo")
    for sheet in lesson.sheets:
        print(f"contact sheet: {sheet}")


def _train(args: argparse.Namespace) -> None:
    from canoseg_ros.catalog.catalog import Catalog
    from canoseg_ros.registration.registrar import Registrar

    settings, frames = read_settings(args, PaperSettings), _frames(read_inputs(args))
    registrar = Registrar(Catalog.open(args.catalog), read_settings(args, RegistrationSettings))
    if args.method == "paper":
        from canoseg_ros.devices import torch_device
        from canoseg_ros.paper.training import register_pairs, train_network

        torch_device(settings.device)  # a missing GPU is reported before the frames are registered
        pairs = register_pairs(registrar, frames)
        history = train_network(pairs, args.catalog, settings, progress=True)
        print(f"{len(history)} epochs on {len(pairs)} pairs; loss plot: {args.catalog / 'paper' / 'loss.png'}")
    else:
        from canoseg_ros.learning.outlines import learn_outlines

        _report(learn_outlines(registrar, frames, progress=True))
