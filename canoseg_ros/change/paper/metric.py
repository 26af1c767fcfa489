"""The paper's deep metric learning (sections 3.2 to 3.4): a LeNet that tells the instances of one scene apart."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.change.paper.patches import Patches

MARGIN = 0.5
STEPS, CLASSES_PER_STEP, PATCHES_PER_CLASS = 200, 8, 6
DRAWS = 4  # of random companions for each patch that is judged


class LeNet(nn.Module):
    """Without the softmax. The `group` patches of one input share the first layer, and are joined before the second."""

    def __init__(self, group: int) -> None:
        super().__init__()
        self.group = group
        self.first = nn.Sequential(nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2))
        self.rest = nn.Sequential(
            nn.Conv2d(6 * group, 16, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(16 * 4 * 4, 120),
            nn.ReLU(),
            nn.Linear(120, 84),
        )

    def forward(self, patches: Tensor) -> Tensor:
        """(n, group, 30, 30, 3) uint8 -> (n, 84) unit embeddings."""
        maps = self.first(patches.flatten(0, 1).permute(0, 3, 1, 2) / 127.5 - 1)
        return functional.normalize(self.rest(maps.unflatten(0, (-1, self.group)).flatten(1, 2)), dim=1)


def triplet_loss(embeddings: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """[d_ap - d_an + m]+ on cosine distance, averaged over the mined triplets: all that are within the margin."""
    distance = 1 - embeddings @ embeddings.T
    anchors, positives = positive.nonzero(as_tuple=True)
    losses = (distance[anchors, positives, None] - distance[anchors] + MARGIN).relu() * negative[anchors]
    return losses.sum() / (losses > 0).sum().clamp(min=1)


def _draw(rng: np.random.Generator, patches: Array, *shape: int) -> Array:
    return patches[rng.integers(len(patches), size=shape)]


def training_batch(rng: np.random.Generator, classes: list[Array], group: int) -> tuple[Array, Array, Array]:
    """Inputs, and which pairs of them are positive and negative."""
    chosen = rng.permutation(len(classes))[:CLASSES_PER_STEP]
    own = np.repeat(chosen, PATCHES_PER_CLASS)
    inputs, others = np.concatenate([_draw(rng, classes[c], PATCHES_PER_CLASS, group) for c in chosen]), own
    if group > 1:  # One patch of class i with two of class j is a negative of both.
        shifted = (np.arange(len(own)) // PATCHES_PER_CLASS + rng.integers(1, len(chosen), len(own))) % len(chosen)
        mixed = np.stack([_draw(rng, classes[c], group) for c in chosen[shifted]])
        mixed[:, 0] = inputs[:, 1]
        inputs, own, others = np.concatenate([inputs, mixed]), np.tile(own, 2), np.concatenate([own, chosen[shifted]])
    pure, same = own == others, own[:, None] == own
    positive = same & pure[:, None] & pure & ~np.eye(len(own), dtype=bool)
    negative = pure[:, None] & np.where(pure, ~same, same | (own[:, None] == others))
    return inputs, positive, negative


def train(network: LeNet, classes: list[Array], device: torch.device) -> None:
    """Fit a network to each instance's (n, 30, 30, 3) patches."""
    rng, optimiser = np.random.default_rng(0), torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(STEPS):
        inputs, positive, negative = (
            torch.from_numpy(a).to(device) for a in training_batch(rng, classes, network.group)
        )
        optimiser.zero_grad()
        triplet_loss(network(inputs), positive, negative).backward()
        optimiser.step()


class Embeddings:
    def __init__(self, network: LeNet, stored: dict[int, Array], device: torch.device) -> None:
        """`stored` has each instance's patches in T1."""
        self._network, self._stored, self._device = network, stored, device
        # A product with this is the mean cosine to the T1 patches: what a random one of them gives on average.
        self._means = {number: self._embed(number, patches).mean(0) for number, patches in stored.items()}

    def likeness(self, number: int, patches: Patches) -> Floats:
        return self._embed(number, patches.pixels) @ self._means[number]

    @torch.inference_mode()
    def _embed(self, number: int, patches: Array) -> Floats:
        """With random patches, each goes in with two from the instance's T1, so a foreign one makes a negative."""
        group = self._network.group
        draws = DRAWS if group > 1 else 1
        inputs = _draw(np.random.default_rng(0), self._stored[number], draws, len(patches), group)
        inputs[:, :, 0] = patches
        embeddings = self._network(torch.from_numpy(inputs).to(self._device).flatten(0, 1))
        return embeddings.unflatten(0, (draws, -1)).mean(0).cpu().numpy()
