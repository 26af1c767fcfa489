import os

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch

from canoseg_ros.change.encoder import MEAN_RGB, STD_RGB, WEIGHTS, Encoder, load_encoder
from canoseg_ros.change.settings import ModelSettings
from canoseg_ros.errors import CanosegError

MODEL = ModelSettings().model


@pytest.fixture(scope="module")
def weights_file():
    return huggingface_hub.hf_hub_download(MODEL, WEIGHTS)


@pytest.fixture(scope="module")
def exact(weights_file):
    return Encoder(safetensors.torch.load_file(weights_file), torch.device("cpu"), exact=True)


@pytest.fixture(scope="module")
def crops(added):
    return [added[0].bgr[top : top + 140, 200:368] for top in (60, 200)]


def test_tokens_are_those_of_the_reference_implementation(exact, crops):
    transformers = pytest.importorskip("transformers")
    rgb = torch.tensor((np.stack(crops)[..., ::-1] - MEAN_RGB) / STD_RGB, dtype=torch.float32).permute(0, 3, 1, 2)
    with torch.inference_mode():
        expected = transformers.AutoModel.from_pretrained(MODEL).eval()(rgb).last_hidden_state[:, 1:]
    torch.testing.assert_close(exact.tokens(crops)[..., 1, :].flatten(1, 2), expected, atol=5e-3, rtol=1e-3)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_reduced_precision_keeps_the_features(exact, crops, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    assert (load_encoder(MODEL, device)(crops) * exact(crops)).sum(3).mean() > 0.97


def test_a_folder_serves_a_robot_with_no_network(weights_file, crops, tmp_path):
    (tmp_path / WEIGHTS).symlink_to(os.path.realpath(weights_file))
    np.testing.assert_allclose(load_encoder(str(tmp_path), "cpu")(crops), load_encoder(MODEL, "cpu")(crops), atol=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"junk", "header"), (safetensors.torch.save({"x": torch.zeros(1)}), "not DINOv2")],
    ids=["missing", "damaged", "foreign"],
)
def test_a_model_that_cannot_be_loaded_names_cause_and_remedy(tmp_path, content, cause):
    if content:
        (tmp_path / WEIGHTS).write_bytes(content)
    with pytest.raises(CanosegError, match=f"{cause}.*set `model` to a folder"):
        load_encoder(str(tmp_path), "cpu")
