"""Bilinear sampling of a pyramid level, for the kernels that describe and align.

It is split into three loops so that the compiler vectorises all but the loads.
"""

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.parallel import inline


def square_offsets(side: int, count: int) -> Floats:
    """(2, count) x and y of a square of samples around zero, row by row. Extra ones fill the last vector."""
    offsets = np.zeros((2, count), np.float32)
    offsets[:, : side**2] = (np.indices((side, side))[::-1] - (side - 1) / 2).reshape(2, -1)
    return offsets


@inline
def _blend(a: int, b: int, c: int, d: int, shift: int, fx: np.float32, fy: np.float32) -> np.float32:
    upper, lower = np.float32(np.int32((a >> shift) & 255)), np.float32(np.int32((c >> shift) & 255))
    upper += (np.float32(np.int32((b >> shift) & 255)) - upper) * fx
    lower += (np.float32(np.int32((d >> shift) & 255)) - lower) * fx
    return upper + (lower - upper) * fy


@inline
def sample(
    pixels: Array,
    level: tuple[int, int, int],
    affine: tuple[float, ...],
    offsets: Floats,
    count: int,
    scratch: Array,
    out: Floats,
) -> None:
    """Fill `out`, 3 × count, with blue, green and red at the mapped offsets. Past the edge, the edge repeats.

    `pixels` is packed BGRA, `level` its start, height and width there, and `scratch` 5 × count of int32.
    Sizes are passed as constants, and the arrays flat, so that the compiler sees that the rows do not overlap.
    """
    start, height, width = level
    x_u, x_v, x0 = np.float32(affine[0]), np.float32(affine[1]), np.float32(affine[2])
    y_u, y_v, y0 = np.float32(affine[3]), np.float32(affine[4]), np.float32(affine[5])
    right, bottom, zero = np.float32(width - 1.01), np.float32(height - 1.01), np.float32(0)
    for k in range(count):
        x = min(max(x0 + offsets[0, k] * x_u + offsets[1, k] * x_v, zero), right)
        y = min(max(y0 + offsets[0, k] * y_u + offsets[1, k] * y_v, zero), bottom)
        column, row = np.int32(x), np.int32(y)
        out[k], out[count + k], scratch[k] = x - np.float32(column), y - np.float32(row), start + row * width + column
    for k in range(count):
        top = np.uint64(np.uint32(scratch[k]))
        low = top + np.uint64(width)
        scratch[count + k], scratch[2 * count + k] = pixels[top], pixels[top + np.uint64(1)]
        scratch[3 * count + k], scratch[4 * count + k] = pixels[low], pixels[low + np.uint64(1)]
    for k in range(count):
        a, b, c, d = scratch[count + k], scratch[2 * count + k], scratch[3 * count + k], scratch[4 * count + k]
        fx, fy = out[k], out[count + k]
        out[k], out[count + k] = _blend(a, b, c, d, 0, fx, fy), _blend(a, b, c, d, 8, fx, fy)
        out[2 * count + k] = _blend(a, b, c, d, 16, fx, fy)
