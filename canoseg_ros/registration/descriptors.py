"""The colour descriptor of a keypoint: pooled gradients, shades and hues, through a two-layer network."""

from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.parallel import kernel

WEIGHTS = Path(__file__).parents[1] / "weights" / "descriptor.safetensors"
SIDE = 16  # samples across a patch
SPACING_PX = 1.2
CUES = 128 + 64 + 32  # 4×4×8 gradients, 8×8 shades, 4×4×2 hues
LENGTH = 64

_PLACE = np.clip((np.arange(SIDE) + 0.5) / 4 - 0.5, 0, 3 - 1e-6)
_BIN, _SHARE = _PLACE.astype(np.uint8), (_PLACE % 1).astype(np.float32)
_FALL = np.exp(-((np.arange(SIDE) - 7.5) ** 2) / (2 * 7.0**2)).astype(np.float32)


@kernel
def patch_cues(bgr: Image, keypoints: Floats) -> Floats:
    """(n, CUES) for rows of x, y and angle. They do not change with the patch's contrast."""
    one, zero = np.float32(1), np.float32(0)
    height, width = bgr.shape[:2]
    pixels, right, bottom = bgr.ravel(), np.float32(width - 1.01), np.float32(height - 1.01)
    cues = np.zeros((len(keypoints), CUES), np.float32)
    grey = np.empty((SIDE + 1, SIDE + 1), np.float32)
    colours, rows = np.empty((4, 4, 3), np.float32), np.empty((SIDE, 4, 8), np.float32)
    for i in range(len(keypoints)):
        cos, sin = np.float32(SPACING_PX * np.cos(keypoints[i, 2])), np.float32(SPACING_PX * np.sin(keypoints[i, 2]))
        colours[:] = 0
        for v in range(SIDE + 1):
            for u in range(SIDE + 1):
                du, dv = np.float32(u - SIDE // 2), np.float32(v - SIDE // 2)
                x = min(max(keypoints[i, 0] + cos * du - sin * dv, zero), right)
                y = min(max(keypoints[i, 1] + sin * du + cos * dv, zero), bottom)
                fx, fy = x - np.float32(int(x)), y - np.float32(int(y))
                top = np.uint64(3 * (int(y) * width + int(x)))
                low = top + np.uint64(3 * width)
                shade = zero
                for c, weight in enumerate((np.float32(0.114), np.float32(0.587), np.float32(0.299))):
                    here, beside = np.uint64(c), np.uint64(c + 3)
                    upper = np.float32(pixels[top + here]) * (one - fx) + np.float32(pixels[top + beside]) * fx
                    lower = np.float32(pixels[low + here]) * (one - fx) + np.float32(pixels[low + beside]) * fx
                    value = upper + (lower - upper) * fy
                    shade += weight * value
                    if u != SIDE // 2 and v != SIDE // 2:
                        colours[(v - (v > SIDE // 2)) >> 2, (u - (u > SIDE // 2)) >> 2, c] += value
                grey[v, u] = shade

        gradients, shades, hues = cues[i, :128], cues[i, 128:192], cues[i, 192:]
        rows[:] = 0
        for v in range(SIDE):
            for u in range(SIDE):
                a, b, c2, d = grey[v, u], grey[v, u + 1], grey[v + 1, u], grey[v + 1, u + 1]
                shades[(v >> 1) * 8 + (u >> 1)] += a + b + c2 + d
                dx, dy = (b - a + d - c2) * _FALL[u], (c2 - a + d - b) * _FALL[u]
                # A gradient is the sum of one along an axis and one along a diagonal.
                axis = (0 if dx > 0 else 1) if abs(dx) > abs(dy) else (2 if dy > 0 else 3)
                diagonal = 4 + (dx > 0) + 2 * (dy > 0)
                along, across = abs(abs(dx) - abs(dy)), np.float32(2**0.5) * min(abs(dx), abs(dy))
                left, share = _BIN[u], _SHARE[u]
                rows[v, left, axis] += along * (one - share)
                rows[v, left + 1, axis] += along * share
                rows[v, left, diagonal] += across * (one - share)
                rows[v, left + 1, diagonal] += across * share
        for v in range(SIDE):
            row, start, share = rows[v].ravel(), 32 * _BIN[v], _SHARE[v]
            upper_bins, lower_bins = gradients[start : start + 32], gradients[start + 32 : start + 64]
            for k in range(32):
                upper_bins[k] += row[k] * _FALL[v] * (one - share)
                lower_bins[k] += row[k] * _FALL[v] * share
        scale = np.float32(128 / (gradients.sum() + 1))
        for k in range(128):
            gradients[k] = np.float32(2) * (np.sqrt(gradients[k] * scale) - np.float32(0.85))
        mean, spread = shades.mean(), shades.std() + 4
        for k in range(64):
            shades[k] = (shades[k] - mean) / spread
        for k in range(16):
            blue, green, red = colours[k >> 2, k & 3, 0], colours[k >> 2, k & 3, 1], colours[k >> 2, k & 3, 2]
            level = (blue + green + red) / 3 + 0.5 * mean + 60
            hues[2 * k], hues[2 * k + 1] = 3 * (red - green) / level, 3 * (0.5 * (red + green) - blue) / level
    return cues


@cache
def _weights() -> dict[str, Floats]:
    return {name: array.astype(np.float32) for name, array in safetensors.numpy.load_file(WEIGHTS).items()}


def describe(bgr: Image, keypoints: Floats) -> Floats:
    """(n, LENGTH) unit vectors. NumPy does the two products, so that registration runs without torch."""
    weights = _weights()
    hidden = patch_cues(bgr, keypoints) @ weights["hidden"]
    hidden += weights["bias"]
    vectors = np.maximum(hidden, 0, out=hidden) @ weights["out"]
    vectors += weights["centre"]
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
