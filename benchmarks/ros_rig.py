"""What the ROS benchmarks share: a camera and the nodes as processes, and a subscriber to `planes`."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from canoseg_ros.catalog.editing import build_catalog
from canoseg_ros.catalog.photos import find_photos
from canoseg_ros.cli.main import main as canoseg
from canoseg_ros.frames.messages import stamp_s
from canoseg_ros.msg import PlaneArray
from canoseg_ros.nodes.graph import Graph, Process
from canoseg_ros.nodes.table import entries
from canoseg_ros.registration.registrar import Registrar
from canoseg_ros.synthetic.sample import write_sample

FRAMES = 13  # one sway of the sample's camera


def add_arguments(parser: argparse.ArgumentParser, size: tuple[int, int]) -> None:
    parser.add_argument("--size", type=int, nargs=2, default=size, metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--boxes", type=int, default=7)
    parser.add_argument("--track", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--depth", action="store_true", help="also send depth; needs message_filters")
    parser.add_argument("--changes", action="store_true", help="also run the change_detection node")
    parser.add_argument("--device", default="auto")


class Rig:
    def __init__(self, graph: Graph, sample: Path, args: argparse.Namespace) -> None:
        self.graph = graph
        self._table = {entry.name: entry for entry in entries({"demo": "true", "device": args.device}, sample)}
        self._heard: list[tuple[float, int]] = []  # age and number of planes
        self._camera: Process | None = None
        graph.node.create_subscription(PlaneArray, "/canoseg/planes", self._hear, 10)
        self.set_camera_rate(5.0)
        graph.wait(lambda: "ready" in graph.processes[0].log, "the camera")
        start = time.monotonic()
        changed = {"registration": {"track": args.track} | ({} if args.depth else {"depth": ""})}
        names = ["registration", "segmentation", *["change_detection"] * args.changes]
        self.nodes = [graph.start_entry(self._table[name], changed.get(name, {})) for name in names]
        graph.wait(lambda: self._heard, "the first result")
        self.start_up_s = time.monotonic() - start
        graph.wait(lambda: all("ready" in node.log for node in self.nodes), "every node")

    def set_camera_rate(self, rate_hz: float) -> None:
        if self._camera:
            self._camera.interrupt()
            self._camera.popen.wait()
        camera = self._camera = self.graph.start_entry(self._table["sample_camera"], {"rate_hz": float(rate_hz)})
        self.graph.wait(lambda: "ready" in camera.log, "the camera")

    def measure(self, seconds: float, settle_s: float = 0.0) -> dict[str, float]:
        """Latency runs from the camera's stamp to the subscriber's callback. Memory is resident, at the end."""
        time.sleep(settle_s)
        self._heard, start, received = [], time.monotonic(), self._received()
        time.sleep(seconds)
        heard, seconds = np.array(self.graph.wait(lambda: self._heard, "a result")), time.monotonic() - start
        figures = {
            "camera_hz": (self._received() - received) / seconds,
            "result_hz": len(heard) / seconds,
            "latency_ms_p50": 1000 * np.percentile(heard[:, 0], 50),
            "latency_ms_p95": 1000 * np.percentile(heard[:, 0], 95),
            "planes": heard[:, 1].mean(),
            **{f"{node.name}_mb": psutil.Process(node.popen.pid).memory_info().rss / 1e6 for node in self.nodes},
        }
        return {name: round(float(value), 1) for name, value in figures.items()}

    def _received(self) -> int:
        """Frames that reached the registration node, as its diagnostics said within the last second."""
        status = self.graph.statuses["/canoseg/registration"]
        return next(int(item.value) for item in status.values if item.key == "received")

    def _hear(self, result: Any) -> None:
        self._heard.append((time.time() - stamp_s(result), len(result.planes)))


@contextmanager
def running(args: argparse.Namespace) -> Iterator[Rig]:
    if args.depth and not find_spec("message_filters"):
        raise SystemExit("--depth needs the ROS package message_filters")
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder)
        write_sample(sample, size=tuple(args.size), boxes=args.boxes, frames=FRAMES)
        # Kernels are compiled once per machine, so that is not counted as start-up.
        Registrar(build_catalog(find_photos(sample / "photos"), sample / "catalog").catalog).warm_up()
        if args.changes and canoseg(["scene", "store", str(sample / "t1"), "--out", str(sample / "scene")]):
            raise SystemExit(1)
        with Graph() as graph:
            yield Rig(graph, sample, args)
