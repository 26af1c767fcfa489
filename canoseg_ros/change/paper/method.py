"""What the paper's methods share: each instance of T2 is compared, patch by patch, with the same instance in T1."""

import logging
import uuid

import numpy as np
import safetensors.torch
import torch
from scipy import ndimage

from canoseg_ros.arrays import Array, Image
from canoseg_ros.change.grids import resized_mask
from canoseg_ros.change.matching import Match
from canoseg_ros.change.paper.histogram import Histograms
from canoseg_ros.change.paper.metric import Embeddings, LeNet, train
from canoseg_ros.change.paper.patches import PATCH_PX, cut, scaled
from canoseg_ros.change.results import Finding, tight_mask
from canoseg_ros.change.scene import Scene
from canoseg_ros.errors import CanosegError

GROUPS = {"dml": 1, "dml-random": 3}
KNOWN = 0.5  # the least correlation or cosine of a patch that belongs to its instance


class PaperMethod:
    def __init__(self, scene: Scene, method: str, device: torch.device) -> None:
        views = [scaled(view.image, view.instances) for view in scene.views]
        stored = {
            number: patches
            for number in range(1, len(scene.instances) + 1)
            if len(patches := np.concatenate([cut(image, labels == number).pixels for image, labels in views]))
        }
        if len(stored) < (needed := 2 if method in GROUPS else 1):
            raise CanosegError(
                f"{method} needs {needed} known instances that each fill a {PATCH_PX} px patch, and scene "
                f"{scene.folder} has {len(stored)}; store views that show more, or use the method dinov2"
            )
        self._numbers = list(stored)
        self._model = (
            Embeddings(_trained(scene, method, list(stored.values()), device), stored, device)
            if method in GROUPS
            else Histograms({n: np.concatenate([image[labels == n] for image, labels in views]) for n in stored})
        )

    def find(self, image: Image, match: Match, instances: Array, frame_shape: tuple[int, int]) -> list[Finding]:
        image, instances = scaled(image, instances * match.seen)
        likeness = np.ones(instances.shape, np.float32)
        for number in self._numbers:
            patches = cut(image, instances == number)
            values = self._model.likeness(number, patches) if len(patches.pixels) else ()
            for (top, left), solid, value in zip(patches.corners, patches.solid, values, strict=True):
                likeness[top : top + PATCH_PX, left : left + PATCH_PX][solid] = value
        blobs, count = ndimage.label(likeness < KNOWN)
        found = []
        for blob in (blobs == number for number in range(1, count + 1)):
            if (pixels := resized_mask(blob, frame_shape)).any():
                found.append(
                    Finding("added", min(1 - float(likeness[blob].mean()), 1), tight_mask(pixels, frame_shape))
                )
        return found


def _trained(scene: Scene, method: str, classes: list[Array], device: torch.device) -> LeNet:
    """The network that the scene's folder holds, or else a new one, which is then kept there."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = LeNet(GROUPS[method]).to(device)
    store = scene.snapshot.store
    if name := scene.snapshot.content.get(method):
        network.load_state_dict(safetensors.torch.load(scene.snapshot.read(name)))
        return network
    train(network, classes, device)
    try:
        with store.edit() as draft:
            now, name = store.load(), f"{uuid.uuid4().hex}.safetensors"
            if now.content["arrays"] == scene.arrays:  # else the views changed meanwhile
                draft.keep(now, *now.checksums.keys() - {now.content.get(method)})
                draft.put(name, safetensors.torch.save(network.state_dict()))
                draft.commit({**now.content, method: name})
    except CanosegError as error:
        logging.warning("%s will have to train again next time: %s", method, error)
    return network
