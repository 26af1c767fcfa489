"""Make the demo's sample: a generated tote, with its catalog and scene."""

import sys
from pathlib import Path

from canoseg_ros.cli.main import main as canoseg


def make_sample(folder: Path) -> bool:
    """Returns whether there is a scene too: storing it needs a model from the network, and picking does not."""
    from canoseg_ros.synthetic.sample import write_sample

    print(f"Making a sample tote in {folder}. The first run also compiles kernels and downloads a model.", flush=True)
    write_sample(folder)
    if status := canoseg(["catalog", "build", str(folder / "photos"), "--out", str(folder / "catalog")]):
        sys.exit(status)
    if (status := canoseg(["scene", "store", str(folder / "t1"), "--out", str(folder / "scene")])) == 130:
        sys.exit(status)
    return status == 0


def main() -> int:
    try:
        make_sample(Path(sys.argv[1]))
    except KeyboardInterrupt:
        return 130
    return 0
