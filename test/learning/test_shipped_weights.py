"""The command that retrains the shipped weights, at a small effort."""

import subprocess
import sys

import numpy as np
import safetensors.numpy
import torch

from canoseg_ros.registration import descriptors
from canoseg_ros.segmentation.network import Visibility
from canoseg_ros.training.textures import make_prints
from canoseg_ros.training.visibility import _example


def retrain(network, folder):
    subprocess.run(
        [sys.executable, "-m", "canoseg_ros.training", network, "--effort", "0.01", "--out", folder], check=True
    )
    return folder / f"{network}.safetensors"


def test_retrained_visibility_weights_load_and_have_learned(tmp_path):
    network, rng = Visibility(torch.device("cpu"), retrain("visibility", tmp_path)), np.random.default_rng(5)
    prints = make_prints(rng, 10)
    cues, visible = map(np.array, zip(*(_example(rng, prints) for _ in range(60)), strict=True))
    assert np.mean((network(cues) > 0) == (visible > 0.5)) > visible.mean() + 0.03


def test_retrained_descriptor_weights_have_the_shipped_layout(tmp_path):
    new, shipped = map(safetensors.numpy.load_file, (retrain("descriptor", tmp_path), descriptors.WEIGHTS))
    assert {name: w.shape for name, w in new.items()} == {name: w.shape for name, w in shipped.items()}
    assert all(np.isfinite(w).all() for w in new.values())
