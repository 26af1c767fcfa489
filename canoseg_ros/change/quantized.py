"""A linear layer in 8-bit integers, which x86 CPUs multiply more than twice as fast as floats."""

import platform

import torch
from torch import Tensor

AVAILABLE = platform.machine() == "x86_64" and hasattr(torch.ops.onednn, "qlinear_prepack")
WEIGHT_LEVELS = 63  # AVX2 adds pairs of products in 16 bits, which 8-bit weights would saturate


class Int8Linear:
    """`x @ weight.T + bias`, with one scale per token and one per output channel.

    A transformer's activations have a few channels far larger than the rest. `input_range`, their typical magnitudes,
    moves half of that spread into the weights (SmoothQuant, Xiao et al.), so that the small channels keep their bits.
    """

    def __init__(self, weight: Tensor, bias: Tensor, input_range: Tensor) -> None:
        self._balance = (weight.abs().amax(0).clamp(min=1e-6) / input_range.clamp(min=1e-2)).sqrt()
        weight = weight / self._balance
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / WEIGHT_LEVELS
        self._packed = torch.ops.onednn.qlinear_prepack((weight / self._scales[:, None]).round().to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = bias

    def __call__(self, x: Tensor) -> Tensor:
        x = x * self._balance
        step = torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).clamp_(min=1e-12) / 127
        levels = x.div_(step).add_(128.5).to(torch.int32).to(torch.uint8)  # only the two-step cast is vectorised
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, y, step, out=y)
