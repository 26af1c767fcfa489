"""Retrain the shipped weights. Needs the `train` extra."""

import argparse
from pathlib import Path

from canoseg_ros.registration import descriptors
from canoseg_ros.training.descriptor import train_descriptor
from canoseg_ros.training.visibility import train_visibility

TRAINERS = {"descriptor": train_descriptor, "visibility": train_visibility}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m canoseg_ros.training", description=__doc__)
    parser.add_argument("network", choices=TRAINERS)
    parser.add_argument(
        "--out", type=Path, default=descriptors.WEIGHTS.parent, help="default: replace the shipped file"
    )
    parser.add_argument("--effort", type=float, default=1.0, help="scales the generated data and the steps")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    TRAINERS[options.network](options.out / f"{options.network}.safetensors", options.effort, options.seed)
