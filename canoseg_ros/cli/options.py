"""Arguments that several commands share."""

import argparse
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from canoseg_ros.settings import Settings

if TYPE_CHECKING:
    from canoseg_ros.frames.sources import Inputs

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
S = TypeVar("S", bound=Settings)


def add_settings(parser: argparse.ArgumentParser, *kinds: type[Settings], without: Collection[str] = ()) -> None:
    """One flag per field: `min_score` becomes `--min-score`. Fields of one name share a flag."""
    group = parser.add_argument_group("settings")
    for name, item in {item.name: item for kind in kinds for item in fields(kind)}.items():
        if name in without:
            continue
        default: Any = item.default
        options: dict[str, Any]
        if isinstance(default, bool):
            options = {"action": argparse.BooleanOptionalAction}
        elif isinstance(default, tuple):
            element = type(default[0]) if default else str
            options = {"type": element, "nargs": "+" if element is str else len(default)}
            options["metavar"], default = "NAME" if element is str else "N", " ".join(map(str, default))
        elif choices := item.metadata["choices"]:
            options = {"choices": choices}
        else:
            options = {"type": type(default), "metavar": "TEXT" if isinstance(default, str) else "N"}
        text = item.metadata["doc"] + ("" if default == "" else f" Default: {default}.")
        group.add_argument("--" + name.replace("_", "-"), help=text.replace("%", "%%"), **options)


def read_settings(args: argparse.Namespace, kind: type[S]) -> S:
    """The settings that the flags of `add_settings` give."""
    given = {item.name: getattr(args, item.name, None) for item in fields(kind)}
    return kind(**{name: tuple(v) if isinstance(v, list) else v for name, v in given.items() if v is not None})


def add_inputs(parser: argparse.ArgumentParser, geometry: bool = False) -> None:
    """`INPUT...`, and with `geometry` the flags that say where calibration and depth come from."""
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="image, folder of images, video or bag")
    parser.add_argument("--image-topic", metavar="TOPIC", help="a bag's colour topic, if it has several")
    if not geometry:
        parser.set_defaults(camera=None, depth=None, camera_info_topic="", depth_topic="")
        return
    parser.add_argument("--camera", type=Path, metavar="YAML", help="calibration, as camera_calibration writes it")
    parser.add_argument("--depth", type=Path, metavar="DIR", help="a 16-bit PNG in mm per frame, with the frame's stem")
    parser.add_argument("--camera-info-topic", metavar="TOPIC", help="a bag's CameraInfo topic; '' for none")
    parser.add_argument("--depth-topic", metavar="TOPIC", help="a bag's aligned depth topic; '' for none")


def read_inputs(args: argparse.Namespace) -> "Inputs":
    """The frames that the arguments of `add_inputs` name."""
    from canoseg_ros.frames.bags import Topics
    from canoseg_ros.frames.sources import Inputs

    topics = Topics(args.image_topic, args.camera_info_topic, args.depth_topic)
    return Inputs(args.inputs, args.camera, args.depth, topics)


def add_outputs(parser: argparse.ArgumentParser) -> None:
    """The flags that `batch.run_batch` reads."""
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder for results.jsonl and pictures")
    parser.add_argument("--no-overlays", dest="overlays", action="store_false", help="save no overlay pictures")
    parser.add_argument("--video", action="store_true", help="save the overlays as DIR/overlay.mp4")
