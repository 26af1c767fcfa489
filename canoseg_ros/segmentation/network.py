"""The visibility network: a small U-Net that says which pixels of a rectified face are not hidden."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from canoseg_ros.arrays import Floats
from canoseg_ros.parallel import WORKERS, together
from canoseg_ros.segmentation.cues import CHANNELS

WEIGHTS = Path(__file__).parents[1] / "weights" / "visibility.safetensors"
FACES_PER_CORE = 2


class VisibilityNet(nn.Module):
    """(n, CHANNELS, 64, 64) cues to (n, 64, 64) logits. The shipped weights have their normalisation folded in."""

    def __init__(self, normalised: bool = False) -> None:
        super().__init__()

        def layer(before: int, after: int, size: int = 3, stride: int = 1, gap: int = 1) -> nn.Sequential:
            convolution = nn.Conv2d(before, after, size, stride, gap * ((size - 1) // 2), gap)
            return nn.Sequential(convolution, nn.BatchNorm2d(after) if normalised else nn.Identity(), nn.ReLU(True))

        self.fine = layer(CHANNELS, 16, 4, 2)
        self.middle = nn.Sequential(layer(16, 32, 4, 2), layer(32, 32))
        self.coarse = nn.Sequential(layer(32, 48, 4, 2), layer(48, 48, gap=2), layer(48, 32))
        self.whole = nn.Conv2d(32, 32, 1)
        self.middle_up = nn.Sequential(layer(32, 32), layer(32, 16, 1))
        self.fine_up = nn.Sequential(layer(16, 16), nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, cues: Tensor) -> Tensor:
        fine = self.fine(cues)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        coarse = coarse + self.whole(coarse.mean((2, 3), keepdim=True))
        middle = self.middle_up(middle + nn.functional.interpolate(coarse, scale_factor=2))
        return self.fine_up(fine + nn.functional.interpolate(middle, scale_factor=2))[:, 0]


class Visibility:
    """The shipped network on a device: half precision on a GPU, and one copy each way per frame."""

    def __init__(self, device: torch.device, weights: Path = WEIGHTS) -> None:
        self.device, self._dtype = device, torch.float16 if device.type == "cuda" else torch.float32
        network = VisibilityNet()
        network.load_state_dict(safetensors.torch.load_file(weights))
        self._network = network.eval().to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._openmp = ThreadpoolController().select(user_api="openmp")

    def __call__(self, cues: Floats) -> Floats:
        """Logits for the (n, 64, 64, CHANNELS) cues of all faces of a frame: one batch, which a CPU's cores share."""
        parts = 1 if self.device.type == "cuda" else max(min(WORKERS, len(cues) // FACES_PER_CORE), 1)
        return np.concatenate(together(self._run, np.array_split(cues, parts)))

    def _run(self, cues: Floats) -> Floats:
        torch.get_num_threads()  # a thread's first call into torch would undo the limit
        # After a call, torch's own threads spin for longer than the network takes, on the cores that the pool needs.
        with torch.inference_mode(), self._openmp.limit(limits=1):
            batch = torch.from_numpy(cues).to(self.device, self._dtype).permute(0, 3, 1, 2)
            return self._network(batch).float().cpu().numpy()
