"""DINOv2 patch features, computed from the published weights."""

import zlib
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path

import cv2
import huggingface_hub
import numpy as np
import safetensors.torch
import torch
from huggingface_hub.errors import LocalEntryNotFoundError
from torch import Tensor
from torch.nn import functional

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.change import quantized
from canoseg_ros.change.grids import resized
from canoseg_ros.devices import torch_device
from canoseg_ros.errors import CanosegError

PATCH_PX = 14
PATCHES = 640  # per image, whatever its size
HEAD_WIDTH = 64
POSITION_AXES = 12
WEIGHTS = "model.safetensors"
MEAN_RGB, STD_RGB = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def grid_shape(image_shape: tuple[int, ...]) -> tuple[int, int]:
    """Rows and columns of about PATCHES nearly square patches."""
    rows = int(np.clip(round((PATCHES * image_shape[0] / image_shape[1]) ** 0.5), 4, PATCHES // 4))
    return rows, round(PATCHES / rows)


def _weights_file(model: str) -> Path:
    if (folder := Path(model).expanduser()).is_dir() or model.startswith(("/", ".", "~")):
        return folder / WEIGHTS
    try:  # The cache comes first, so that a robot never waits for the network twice.
        return Path(huggingface_hub.hf_hub_download(model, WEIGHTS, local_files_only=True))
    except LocalEntryNotFoundError:
        return Path(huggingface_hub.hf_hub_download(model, WEIGHTS))


class Encoder:
    """A DINOv2 vision transformer: half precision on CUDA, 8-bit on x86 CPUs unless `exact`, else single precision."""

    def __init__(self, weights: dict[str, Tensor], device: torch.device, exact: bool = False) -> None:
        self.device = device
        self.fingerprint = f"{zlib.crc32(weights['layernorm.weight'].float().numpy().tobytes()):08x}"
        weights = {name: value.to(device, torch.float32, copy=True) for name, value in weights.items()}
        self._stem = [weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias")]
        positions = weights["embeddings.position_embeddings"]
        side = round((positions.shape[1] - 1) ** 0.5)
        self._class_token = weights["embeddings.cls_token"] + positions[:, :1]
        self._positions = positions[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        self._last_norm = weights["layernorm.weight"], weights["layernorm.bias"]
        depth = sum(name.endswith("norm1.weight") for name in weights)
        self._blocks = [_Block(weights, f"encoder.layer.{number}.") for number in range(depth)]
        self._half = device.type == "cuda" and not exact
        if device.type == "cpu" and quantized.AVAILABLE and not exact:
            self._quantize()
        self._position_axes = self._find_position_axes()

    @torch.inference_mode()
    def tokens(self, images: list[Image]) -> Tensor:
        """(n, rows, columns, 2, width): the middle and the last block's patch tokens, after the final norm."""
        rgb = torch.from_numpy(np.stack(images)).to(self.device).flip(3).float()
        rgb = (rgb - rgb.new_tensor(MEAN_RGB)) / rgb.new_tensor(STD_RGB)
        patches = functional.conv2d(rgb.permute(0, 3, 1, 2), self._stem[0], self._stem[1], stride=PATCH_PX)
        grid = tuple(patches.shape[2:])
        patches += functional.interpolate(self._positions, grid, mode="bicubic")
        tokens = torch.cat([self._class_token.expand(len(images), 1, -1), patches.flatten(2).mT], dim=1)
        kept = []
        # Autocast keeps the residual stream, whose values are large, and the norms in single precision.
        with torch.autocast("cuda", torch.float16) if self._half else nullcontext():
            for number, block in enumerate(self._blocks, 1):
                tokens = block(tokens)
                if number in (len(self._blocks) // 2, len(self._blocks)):
                    kept.append(functional.layer_norm(tokens[:, 1:], tokens.shape[2:], *self._last_norm, eps=1e-6))
        return torch.stack(kept, dim=2).unflatten(1, grid)

    @torch.inference_mode()
    def __call__(self, images: list[Image]) -> Floats:
        """(n, rows, columns, channels) unit features of images of one size, whose sides are multiples of 14."""
        tokens, axes = self.tokens(images), self._position_axes
        tokens = tokens - torch.einsum("nyxlk,lck->nyxlc", torch.einsum("nyxlc,lck->nyxlk", tokens, axes), axes)
        return (functional.normalize(tokens, dim=4).flatten(3) / 2**0.5).cpu().numpy()

    @torch.inference_mode()
    def _find_position_axes(self) -> Tensor:
        """(2, width, k): the directions in which the tokens of pure noise vary, and so tell only where a patch is.

        Left in, they make a plain wall match whatever lies at the same place in the other picture.
        """
        noise = np.random.default_rng(0).integers(0, 256, (20 * PATCH_PX, 20 * PATCH_PX, 3), np.uint8)
        tokens = self.tokens([cv2.GaussianBlur(noise, (0, 0), 0.6)])[0].flatten(0, 1).transpose(0, 1)
        tokens = tokens - tokens.mean(1, keepdim=True)
        return torch.linalg.eigh(tokens.mT @ tokens).eigenvectors[..., -POSITION_AXES:]

    def describe(self, image: Image) -> Floats:
        """(rows, columns, channels) features of a whole image of any size."""
        rows, columns = grid_shape(image.shape)
        return self([resized(image, (rows * PATCH_PX, columns * PATCH_PX))])[0]

    def _quantize(self) -> None:
        """Swap each linear layer for an 8-bit one, balanced on what it is given for a picture of random shapes."""

        def swap(block: _Block, name: str, x: Tensor) -> Tensor:
            weight, bias = block.weights.pop(name)
            block.layers[name] = quantized.Int8Linear(weight, bias, x.abs().flatten(0, 1).amax(0))
            return functional.linear(x, weight, bias)

        for block in self._blocks:
            block.layers = {name: partial(swap, block, name) for name in block.layers}
        rng, picture = np.random.default_rng(0), np.full((168, 168, 3), 128, np.uint8)
        for reach in np.geomspace(150, 6, 60):
            corners = rng.uniform(0, 168, 2) + rng.uniform(-reach, reach, (4, 2))
            cv2.fillPoly(picture, [corners.astype(np.int32)], rng.integers(0, 256, 3).tolist(), cv2.LINE_AA)
        self.tokens([picture])


class _Block:
    """One transformer block, with its norms' gains and its layer scales folded into its four linear layers."""

    def __init__(self, weights: dict[str, Tensor], prefix: str) -> None:
        def joined(*names: str) -> tuple[Tensor, Tensor]:
            weight, bias = (
                torch.cat([weights[f"{prefix}{name}.{part}"] for name in names]) for part in ("weight", "bias")
            )
            return weight, bias

        def after_norm(norm: str, *names: str) -> tuple[Tensor, Tensor]:
            (gain, shift), (weight, bias) = joined(norm), joined(*names)
            return weight * gain, bias + weight @ shift

        def before_scale(name: str, scale: str) -> tuple[Tensor, Tensor]:
            (weight, bias), gain = joined(name), weights[f"{prefix}{scale}.lambda1"]
            return weight * gain[:, None], bias * gain

        self.weights = {
            "qkv": after_norm("norm1", *(f"attention.attention.{name}" for name in ("query", "key", "value"))),
            "mix": before_scale("attention.output.dense", "layer_scale1"),
            "widen": after_norm("norm2", "mlp.fc1"),
            "narrow": before_scale("mlp.fc2", "layer_scale2"),
        }
        self.layers: dict[str, Callable[[Tensor], Tensor]] = {
            name: partial(functional.linear, weight=weight, bias=bias) for name, (weight, bias) in self.weights.items()
        }

    def __call__(self, tokens: Tensor) -> Tensor:
        norm = partial(functional.layer_norm, normalized_shape=tokens.shape[2:], eps=1e-6)
        query, key, value = self.layers["qkv"](norm(tokens)).unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        tokens += self.layers["mix"](
            functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        )
        tokens += self.layers["narrow"](functional.gelu(self.layers["widen"](norm(tokens))))
        return tokens


@cache
def load_encoder(model: str, device: str) -> Encoder:
    """The encoder with this name on the Hugging Face hub, or in this folder. A process holds each one once."""
    resolved = torch_device(device)
    try:
        return Encoder(safetensors.torch.load_file(_weights_file(model)), resolved)
    except Exception as error:  # The hub, its HTTP client and safetensors share no narrower base.
        cause = f"it is not DINOv2, as it has no {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise CanosegError(
            f"cannot load the model {model}: {cause}. Connect to huggingface.co once, or set `model` to a folder "
            f"that holds the {WEIGHTS} of facebook/dinov2-small"
        ) from error
