"""SuperPoint with SuperGlue, LoFTR, and DISK with LightGlue. Each loads from a folder, or else from its hub."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.matchers.base import Matcher

MOST_KEYPOINTS = 1024
GREY = (0.299, 0.587, 0.114)


def _state(folder: str, repository: str, name: str) -> Any:
    path = Path(folder, name) if folder else hf_hub_download(repository, name)
    return torch.load(path, map_location="cpu", weights_only=True)


def _matcher(match: Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]], device: torch.device) -> Matcher:
    """From a function of a (2, 3, height, width) pair, RGB from 0 to 1."""

    @torch.inference_mode()
    def matcher(first: Image, second: Image) -> tuple[Floats, Floats]:
        pair = torch.stack([torch.tensor(first), torch.tensor(second)]).to(device)
        a, b = match(pair.permute(0, 3, 1, 2).flip(1) / 255)
        return a.double().cpu().numpy(), b.double().cpu().numpy()

    return matcher


def _grey(pair: torch.Tensor) -> torch.Tensor:
    return (pair * pair.new_tensor(GREY)[:, None, None]).sum(1, keepdim=True)


def superglue(folder: str, device: torch.device) -> Matcher:
    from transformers import SuperGlueForKeypointMatching

    model: Any = SuperGlueForKeypointMatching.from_pretrained(folder or "magic-leap-community/superglue_indoor")
    model.to(device).eval()

    def match(pair: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        found = model(_grey(pair).expand(-1, 3, -1, -1)[None])
        points = found.keypoints[0] * pair.new_tensor([pair.shape[3], pair.shape[2]])  # they come as shares
        partners = found.matches[0, 0].long()
        matched = (partners >= 0) & (found.mask[0, 0] > 0) & (found.matching_scores[0, 0] > 0.2)
        return points[0, matched], points[1, partners[matched]]

    return _matcher(match, device)


def loftr(folder: str, device: torch.device) -> Matcher:
    from kornia.feature import LoFTR

    model = LoFTR(pretrained=None)
    model.load_state_dict(_state(folder, "kornia/loftr", "loftr_outdoor.ckpt")["state_dict"])
    model.to(device).eval()

    def match(pair: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        first, second = _grey(pair).split(1)
        found = model({"image0": first, "image1": second})
        return found["keypoints0"], found["keypoints1"]

    return _matcher(match, device)


def lightglue(folder: str, device: torch.device) -> Matcher:
    from kornia.feature import DISK, LightGlue

    disk, glue = DISK(), LightGlue(features=None, input_dim=128)
    disk.load_state_dict(_state(folder, "kornia/disk", "depth-save.pth")["extractor"])
    stored = _state(folder, "kornia/lightglue", "disk_lightglue.pth")
    # The published file has the layers' older names, and some tensors that are no longer used.
    renamed = {
        re.sub(r"^(self_attn|cross_attn)\.(\d+)", r"transformers.\2.\1", key): value for key, value in stored.items()
    }
    glue.load_state_dict({key: renamed[key] for key, _ in glue.named_parameters()}, strict=False)
    torch.nn.ModuleList([disk, glue]).to(device).eval()

    def match(pair: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features, size = disk(pair, MOST_KEYPOINTS), pair.new_tensor([[pair.shape[3], pair.shape[2]]])
        if not all(len(found.keypoints) for found in features):
            return pair.new_zeros(0, 2), pair.new_zeros(0, 2)
        images = {
            f"image{k}": {
                "keypoints": found.keypoints[None],
                "descriptors": found.descriptors[None],
                "image_size": size,
            }
            for k, found in enumerate(features)
        }
        first, second = glue(images)["matches"][0].T
        return features[0].keypoints[first], features[1].keypoints[second]

    return _matcher(match, device)


LOADERS = {"superglue": superglue, "loftr": loftr, "lightglue": lightglue}
