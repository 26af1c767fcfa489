"""Section III-B: training on pairs of a frame and the photo that it was registered to."""

import hashlib
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.nn import functional
from tqdm import tqdm

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.devices import torch_device
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import image_from_face
from canoseg_ros.paper.model import paper_store
from canoseg_ros.paper.network import RegionNet, losses, pseudo_region, shrunk
from canoseg_ros.paper.plot import plot_losses
from canoseg_ros.registration.registrar import Registrar
from canoseg_ros.results import Registration
from canoseg_ros.settings import PaperSettings
from canoseg_ros.storage import write_atomically

MOST_PAIRS = 10_000  # as many as the paper has
MOMENTUM = 0.9
START_STEPS = 40
_UNIT_FROM_CENTRED = np.array([[0.5, 0, 0.5], [0, 0.5, 0.5], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Pair:
    """Equation 1, computed once: a frame is the query, and a photo the target."""

    query: Array
    target: Array
    frame_size: tuple[int, int]
    photo_size: tuple[int, int]
    registration: Registration

    def inputs(self, radius_px: float) -> Array:
        """(2, 4, SIDE, SIDE) uint8."""
        query_region = pseudo_region(self.registration.frame_keypoints, self.frame_size, radius_px)
        target_region = pseudo_region(self.registration.photo_keypoints, self.photo_size, radius_px)
        return np.array([np.concatenate([self.query, query_region]), np.concatenate([self.target, target_region])])

    def target_from_query(self) -> Floats:
        frame, photo = (image_from_face(*size) @ _UNIT_FROM_CENTRED for size in (self.frame_size, self.photo_size))
        homography = np.linalg.solve(self.registration.homography @ photo, frame)
        return homography / np.cbrt(np.linalg.det(homography))


def register_pairs(registrar: Registrar, frames: Iterable[Frame]) -> list[Pair]:
    """The dominant face of each frame, with its photo."""
    pairs, targets, catalog = [], {}, registrar.catalog
    for frame in frames:
        for found in registrar.register(frame.undistorted)[:1]:
            face = catalog.by_names[found.object, found.face]
            if face not in targets:
                targets[face] = shrunk(catalog.photo(face))
            pairs.append(Pair(shrunk(frame.undistorted.bgr), targets[face], frame.shape[::-1], face.photo_size, found))
        if len(pairs) == MOST_PAIRS:
            break
    return pairs


def _turned(batch: torch.Tensor, homographies: torch.Tensor, step: int) -> tuple[torch.Tensor, torch.Tensor]:
    """One of the square's eight symmetries, applied to both images of each pair."""
    change = torch.eye(3, device=batch.device)
    if step & 1:
        batch, change = batch.transpose(3, 4), change[[1, 0, 2]]
    for axis in (0, 1):
        if step & (2 << axis):
            batch, change[axis] = batch.flip(4 - axis), -change[axis]
    return batch, change @ homographies @ change.T


def _start_from_pseudo_regions(network: RegionNet, images: torch.Tensor) -> None:
    """From random weights, equation 5 tends to dim the whole image evenly and stay there, with empty masks."""
    optimiser, rng = torch.optim.Adam(network.parameters(), 0.02), np.random.default_rng(0)
    for _ in range(START_STEPS):
        batch = images[rng.integers(len(images), size=4)].flatten(0, 1) / 255
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(network(batch), batch[:, 3:]).backward()
        optimiser.step()


def train_network(
    pairs: list[Pair], catalog_folder: Path, settings: PaperSettings, progress: bool = False
) -> list[list[float]]:
    """Train, with a checkpoint after each epoch. The same pairs and settings resume from it.

    Returns each epoch's region loss and regulariser, which are also drawn in `paper/loss.png`.
    """
    if not pairs:
        raise CanosegError("no face of the catalog was found in the frames, so there is nothing to train on")
    device, store = torch_device(settings.device), paper_store(catalog_folder)
    inputs = np.array([pair.inputs(settings.radius_px) for pair in pairs])
    images, homographies = torch.from_numpy(inputs).to(device), np.array([pair.target_from_query() for pair in pairs])
    targets_from_queries = torch.tensor(homographies, dtype=torch.float32, device=device)
    recipe = {name: value for name, value in asdict(settings).items() if name not in ("epochs", "device")}
    run = {"settings": recipe, "pairs": hashlib.sha256(inputs[:, 0, :3].tobytes()).hexdigest()}

    torch.manual_seed(0)
    network, history = RegionNet(settings.width).to(device), []
    optimiser = torch.optim.SGD(network.parameters(), settings.learning_rate, MOMENTUM)
    saved = store.load() if store.manifest.exists() else None
    if saved and all(saved.content[key] == value for key, value in run.items()):
        history, momentum = saved.content["history"], safetensors.torch.load(saved.read(saved.content["momentum"]))
        network.load_state_dict(safetensors.torch.load(saved.read(saved.content["weights"])))
        for name, parameter in network.named_parameters():
            optimiser.state[parameter]["momentum_buffer"] = momentum[name].to(device)
    else:
        _start_from_pseudo_regions(network, images)

    epochs = range(len(history), settings.epochs)
    for epoch in (
        bar := tqdm(
            epochs, "Training", settings.epochs, initial=len(history), unit="epoch", disable=None if progress else True
        )
    ):
        order, totals = np.random.default_rng(epoch).permutation(len(pairs)), torch.zeros(2, device=device)
        for step, chosen in enumerate(np.array_split(order, -(-len(pairs) // settings.batch_size)), epoch):
            batch, moves = _turned(images[chosen] / 255, targets_from_queries[chosen], step)
            region_loss, regulariser = losses(network, batch[:, 0], batch[:, 1], moves, settings.summed_norms)
            optimiser.zero_grad()
            (
                region_loss + settings.regularisation * regulariser if settings.regularisation else region_loss
            ).backward()  # equation 5
            optimiser.step()
            totals += torch.stack([region_loss, regulariser]).detach() * len(chosen) / len(pairs)
        if not totals.isfinite().all():
            raise CanosegError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
        history.append(totals.tolist())
        bar.set_postfix(region_loss=history[-1][0])
        momentum = {
            name: optimiser.state[parameter]["momentum_buffer"] for name, parameter in network.named_parameters()
        }
        with store.edit() as draft:
            files = {part: f"{uuid.uuid4().hex}.{part}" for part in ("weights", "momentum")}
            for name, tensors in zip(files.values(), (network.state_dict(), momentum), strict=True):
                draft.put(
                    name, safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()})
                )
            draft.commit({**run, **files, "history": history})
            write_atomically(store.folder / "loss.png", plot_losses(history))
    return history
