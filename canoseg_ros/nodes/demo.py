"""`make demo`: the real nodes on the generated sample, heard by the example planner and a subscriber to `changes`."""

import sys
from pathlib import Path
from typing import Any

from sensor_msgs.msg import Image

from canoseg_ros import msg
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.images import write_image
from canoseg_ros.frames.messages import bgr_from_message
from canoseg_ros.nodes.graph import Graph, Process, executable
from canoseg_ros.nodes.sample import make_sample
from canoseg_ros.nodes.table import entries

PICKS = 3


def run(folder: Path) -> None:
    sample = folder.absolute() / "sample"
    has_scene = make_sample(sample)
    with Graph() as graph:
        print("\nStarting the nodes, in a ROS domain of their own.", flush=True)
        for entry in entries({"demo": "true"}, sample):
            graph.start_entry(entry, {"depth": ""} if entry.name == "registration" else {})  # no message_filters
        planner = graph.run("grasp_planner", [executable("grasp_planner.py")])
        graph.wait(lambda: len(_picks(planner)) >= PICKS, "the planner's picks")
        print("\nThe example planner, subscribed to /canoseg/planes:", *_picks(planner)[:PICKS], sep="\n  ")
        pictures = [_save(graph, "overlay", folder)]
        if has_scene:
            results = graph.listen(msg.ChangeArray, "/canoseg/changes")
            changes = graph.wait(lambda: results and results[-1].changes, "a change")
            print("\nOn /canoseg/changes:", *map(_describe, changes), sep="\n  ")
            pictures.append(_save(graph, "change_overlay", folder))
        print("\nPictures:", *pictures, sep="\n  ")
    if not has_scene:
        raise CanosegError("picking works, but change detection was left out, for the reason given above")


def _picks(planner: Process) -> list[str]:
    return [line for line in planner.log.splitlines() if line.startswith("pick ")]


def _describe(change: Any) -> str:
    crop = change.mask.crop
    place = f"{crop.width}×{crop.height} px at ({change.mask.left}, {change.mask.top})"
    return f"{change.kind}: {place}, on {change.instance or 'no known instance'}, score {change.score:.2f}"


def _save(graph: Graph, topic: str, folder: Path) -> Path:
    pictures, path = graph.listen(Image, f"/canoseg/{topic}"), folder / f"{topic}.jpg"
    write_image(path, bgr_from_message(graph.wait(lambda: pictures, topic)[-1]))
    return path


if __name__ == "__main__":
    try:
        run(Path(sys.argv[1]))
    except CanosegError as error:
        sys.exit(f"demo: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
