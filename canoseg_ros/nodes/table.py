"""Which nodes start, and with what. The launch file, the demo and the tests all start them from this table."""

import difflib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory

from canoseg_ros.errors import CanosegError

PACKAGE = "canoseg_ros"
# Launch argument -> default and description. An empty one leaves the parameter files' value.
ARGUMENTS = {
    "catalog": ("", "The catalog's folder, from `canoseg catalog build`."),
    "scene": ("", "The scene's folder, from `canoseg scene store`."),
    "image": ("", "The colour topic, raw or compressed."),
    "camera_info": ("", "The CameraInfo topic, if it is not beside the colour topic."),
    "depth": ("", "The topic of depth aligned to colour."),
    "namespace": ("canoseg", "Of all nodes, topics and services; one per camera."),
    "params_file": ("", "A parameter file, or the name of a shipped one such as `realsense`."),
    "device": ("", "Where the networks run: auto, cpu or cuda."),
    "rviz": ("false", "Also start RViz."),
    "use_sim_time": ("false", "Take the time from /clock."),
    "demo": ("false", "Add the sample camera, catalog and scene."),
}
# Node -> the launch arguments that become its parameters.
NODES = {
    "registration": ("catalog", "image", "camera_info", "depth", "device"),
    "segmentation": ("device",),
    "change_detection": ("scene", "image", "device"),
}
SAMPLE_TOPICS = {"image": "sample/image_raw", "depth": "sample/depth"}
# With any of these set, the user has chosen DDS's transports, and ours must not add to them.
DDS_CHOICES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")


@dataclass(frozen=True)
class Entry:
    """One process. Later parameter files win over earlier ones, and `parameters` over both."""

    name: str  # of the executable, and of its node
    namespace: str
    parameter_files: tuple[Path, ...] = ()
    parameters: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)


def config_file(name: str) -> Path:
    return Path(get_package_share_directory(PACKAGE), "config", name)


def sample_folder() -> Path:
    """Where `demo:=true` keeps the sample."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros", "canoseg_sample").expanduser()


def is_on(arguments: Mapping[str, str], name: str) -> bool:
    text = arguments.get(name, ARGUMENTS[name][0])
    if text.lower() not in ("true", "false", "1", "0"):
        raise CanosegError(f"{name} is {text!r}; it must be true or false")
    return text.lower() in ("true", "1")


def large_image_environment() -> dict[str, str]:
    """What a process that publishes images should add to its environment."""
    chosen = any(map(os.environ.get, DDS_CHOICES)) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
    confined = os.environ.get("ROS_LOCALHOST_ONLY") == "1"  # Humble does that by leaving transports out
    roomy = Path("/dev/shm").exists() and shutil.disk_usage("/dev/shm").free > 200e6  # a container has 64 MB
    return {DDS_CHOICES[0]: str(config_file("fastdds.xml"))} if roomy and not (chosen or confined) else {}


def misspelt(arguments: Mapping[str, str]) -> list[str]:
    """Only warnings, because a launch file that includes ours passes on arguments of its own."""
    return [
        f"canoseg_ros has no launch argument {name!r}; did you mean {close!r}?"
        for name in sorted(arguments.keys() - ARGUMENTS)
        for close in difflib.get_close_matches(name, ARGUMENTS, 1, cutoff=0.8)
    ]


def entries(arguments: Mapping[str, str], sample: Path | None = None) -> list[Entry]:
    """The processes for some launch arguments."""
    given = {name: arguments.get(name, default) for name, (default, _) in ARGUMENTS.items()}
    namespace, common = "/" + given["namespace"].strip("/"), {"use_sim_time": is_on(given, "use_sim_time")}
    files = [config_file("picking.yaml")]
    if chosen := given["params_file"]:
        preset = config_file(f"{chosen}.yaml")
        files.append(preset if preset.exists() else Path(chosen).expanduser().absolute())
        _check_parameter_file(files[-1], namespace)
    table = []
    if is_on(given, "demo"):
        sample = sample or sample_folder()
        samples = {"catalog": str(sample / "catalog"), "scene": str(sample / "scene"), **SAMPLE_TOPICS}
        given |= {name: value for name, value in samples.items() if not given[name]}
        table.append(
            Entry("sample_camera", namespace, (), {"sample": str(sample), **common}, large_image_environment())
        )
    for name, taken in NODES.items():
        parameters = {argument: given[argument] for argument in taken if given[argument]} | common
        environment = large_image_environment() if name == "registration" else {}
        table.append(Entry(name, namespace, tuple(files), parameters, environment))
    return table


def _check_parameter_file(path: Path, namespace: str) -> None:
    """ROS silently skips a section whose heading matches no node, such as one without the namespace."""
    try:
        sections = dict(_sections(yaml.safe_load(path.read_bytes())))
    except (OSError, yaml.YAMLError) as error:
        raise CanosegError(f"cannot read the parameter file {path}: {error}") from error
    if not sections:
        raise CanosegError(f"{path} has no ros__parameters section; see {config_file('picking.yaml')}")
    full_names = [f"{namespace.rstrip('/')}/{name}" for name in NODES]
    patterns = {h: re.escape(h).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+") for h in sections}
    for heading, pattern in patterns.items():
        last = heading.rpartition("/")[2]
        meant = difflib.get_close_matches(last, NODES, 1, cutoff=0.8)
        elsewhere = last in NODES and heading.count("/") > 1  # another camera's node
        if meant and not elsewhere and not any(re.fullmatch(pattern, name) for name in full_names):
            raise CanosegError(f"{path}: the section {heading[1:]!r} matches no node; write /**/{meant[0]}")
    if not any(re.fullmatch(pattern, name) for pattern in patterns.values() for name in full_names):
        raise CanosegError(f"{path} has no section for any of {', '.join(full_names)}")


def _sections(tree: Any, heading: str = "") -> Iterator[tuple[str, Any]]:
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key == "ros__parameters":
            yield heading, branch
        else:
            yield from _sections(branch, f"{heading}/{str(key).strip('/')}")
