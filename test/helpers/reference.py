"""The commented parameter file and the manual's parameter tables, as the settings give them. Run it to write both."""

import json
import re
import textwrap
from dataclasses import fields
from pathlib import Path

from canoseg_ros.nodes.parameters import ros_value
from canoseg_ros.nodes.process import node_class
from canoseg_ros.nodes.table import NODES

ROOT = Path(__file__).parents[2]
ON_IN_THE_LAUNCH_FILE = ("publish_tf", "publish_detections")
PREFACE = """\
# Every parameter, with the value that the launch file gives it. Copy what you want to change into a file of your own,
# and pass that as params_file:=FILE. Launch arguments win over both files.
# A list must not mix whole numbers and decimals: write [0.0, 0.9], not [0, 0.9].
"""


def parameters(node):
    """Name, value, allowed values and description of each."""
    kind = node_class(node)
    for settings in kind.DEFAULTS:
        for item in fields(settings):
            value = item.name in ON_IN_THE_LAUNCH_FILE or ros_value(getattr(settings, item.name))
            limits = item.metadata["limits"]
            allowed = f"{limits[0]:g} to {limits[1]:g}" if limits else ", ".join(item.metadata["choices"])
            fixed = " Set at start only." * (item.name in kind.FIXED)
            yield item.name, json.dumps(value), allowed, item.metadata["doc"] + fixed


def parameter_file():
    lines = [PREFACE.rstrip()]
    for node in NODES:
        lines += ["", f"/**/{node}:", "  ros__parameters:"]
        for name, value, allowed, doc in parameters(node):
            comment = f"{doc} ({allowed})" if allowed else doc
            lines += textwrap.wrap(comment, 120, initial_indent="    # ", subsequent_indent="    # ")
            lines.append(f"    {name}: {value}")
    return "\n".join(lines) + "\n"


def manual():
    lines = []
    for node in NODES:
        lines += ["", f"### `{node}`", "", "| Parameter | Default | Allowed | Meaning |", "|---|---|---|---|"]
        lines += [f"| `{name}` | `{value}` | {allowed} | {doc} |" for name, value, allowed, doc in parameters(node)]
    text = (ROOT / "docs/ros.md").read_text(encoding="utf-8")
    tables = "\n".join(lines) + "\n\n"
    return re.sub(r"(?s)(?<=<!-- make reference -->\n).*(?=<!-- end -->)", lambda _: tables, text)


GENERATED = {"config/picking.yaml": parameter_file, "docs/ros.md": manual}

if __name__ == "__main__":
    for name, make in GENERATED.items():
        (ROOT / name).write_text(make(), encoding="utf-8")
