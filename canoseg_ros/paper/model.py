"""A trained network, kept in a catalog's `paper` folder, and its masks."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch

from canoseg_ros.arrays import Floats
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.paper.network import RegionNet, pseudo_region, shrunk
from canoseg_ros.results import Mask, Registration
from canoseg_ros.storage import Store


def paper_store(catalog_folder: Path) -> Store:
    return Store(catalog_folder / "paper", "network", 1)


class PaperModel:
    """Section III-C: each face's region from the frame and its matched keypoints, all faces in one batch."""

    def __init__(self, catalog_folder: Path, device: torch.device) -> None:
        store = paper_store(catalog_folder)
        if not store.manifest.exists():
            raise CanosegError(f"catalog {catalog_folder} has no trained network; run `canoseg train --method paper`")
        snapshot = store.load()
        self.device, self._radius_px = device, snapshot.content["settings"]["radius_px"]
        self._network = RegionNet(snapshot.content["settings"]["width"])
        self._network.load_state_dict(safetensors.torch.load(snapshot.read(snapshot.content["weights"])))
        self._network.to(device).eval()

    def __call__(self, frame: Frame, registrations: Sequence[Registration]) -> list[tuple[Mask, Floats]]:
        """Per face, its mask and the logits over the whole frame."""
        size, image = (frame.shape[1], frame.shape[0]), shrunk(frame.bgr)
        batch = np.array(
            [np.concatenate([image, pseudo_region(r.frame_keypoints, size, self._radius_px)]) for r in registrations]
        )
        with torch.inference_mode():
            logits = self._network(torch.from_numpy(batch).to(self.device) / 255)[:, 0].cpu().numpy()
        enlarged = (cv2.resize(small, size) for small in logits)
        return [(Mask(full > 0, 0, 0, frame.shape), full) for full in enlarged]
