"""Matching instances, and reading a panoptic model's files. test_detectron2.py runs such a model."""

import importlib.util
import pickle
from pathlib import Path

import numpy as np
import pytest

from canoseg_ros.change.instances import Instance, Segments, identify
from canoseg_ros.change.panoptic import load_detectron2, read_config, read_weights
from canoseg_ros.change.settings import ModelSettings
from canoseg_ros.errors import CanosegError

THIRDS = np.repeat([[1, 2, 3]], 2, axis=1)


@pytest.mark.parametrize(
    ("kinds", "countable", "sighted", "names"),
    [
        (["chair", "wall", "chair"], True, [0, 0, 0], ["chair 2", "wall 2", "chair 3"]),
        (["wall", "chair", "sofa"], True, [2, 1, 1], ["wall", "chair", "sofa"]),
        (["chair", "chair", "wall"], True, [1, 1, 2], ["chair", "chair 2", "wall"]),
        (["wall", "chair", "wall"], False, [2, 1, 2], ["wall", "chair", "wall"]),
    ],
)
def test_segments_are_matched_by_place_and_class(kinds, countable, sighted, names):
    known = [Instance("chair", "chair"), Instance("wall", "wall")]
    numbers = identify(Segments(THIRDS, kinds, [countable] * 3), known, np.array(sighted, np.uint16)[THIRDS - 1])
    assert [known[number - 1].name for number in numbers[0, ::2]] == names


class Touch:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_model_zoo_weights_are_read(tmp_path, protocol):
    stored = {"model": {"stem": np.arange(3, dtype=np.float32)}, "__author__": "zoo"}
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(stored, protocol))
    assert read_weights(tmp_path / "model.pkl")["stem"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_weights_cannot_run_code(tmp_path, suffix):
    (tmp_path / f"model{suffix}").write_bytes(pickle.dumps({"model": Touch(tmp_path / "ran")}, 2))
    with pytest.raises(pickle.UnpicklingError):
        read_weights(tmp_path / f"model{suffix}")
    assert not (tmp_path / "ran").exists()


def test_a_config_s_expressions_are_skipped(tmp_path):
    (tmp_path / "base.yaml").write_text(f"SIZES: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']")
    (tmp_path / "model.yaml").write_text("_BASE_: base.yaml\nDEPTH: 50")
    assert read_config(tmp_path / "model.yaml") == [{"SIZES": []}, {"DEPTH": 50}]
    assert not (tmp_path / "ran").exists()


def test_config_and_weights_go_together():
    with pytest.raises(CanosegError, match="both or neither"):
        ModelSettings(panoptic_config="model.yaml")


@pytest.mark.skipif(importlib.util.find_spec("detectron2") is not None, reason="detectron2 is installed")
def test_a_configured_model_is_never_silently_replaced_by_regions():
    with pytest.raises(CanosegError, match="needs detectron2"):
        load_detectron2("model.yaml", "model.pkl", "cpu")
