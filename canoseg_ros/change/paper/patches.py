"""Cutting an instance into patches (section 3.2)."""

from dataclasses import dataclass

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Image
from canoseg_ros.change.grids import resized, resized_labels

PATCH_PX = 30
MAX_VOID = 0.5
PIXELS = 640 * 480  # every image is scaled to this area, so that a patch is the same share of any camera's view


@dataclass(frozen=True, eq=False)
class Patches:
    pixels: Array  # (n, 30, 30, 3) uint8, black where void
    solid: Array  # (n, 30, 30) bool: on the instance
    corners: Array  # (n, 2): top and left


def scaled(image: Image, instances: Array) -> tuple[Image, Array]:
    scale = (PIXELS / image[..., 0].size) ** 0.5
    shape = max(round(scale * image.shape[0]), 1), max(round(scale * image.shape[1]), 1)
    return resized(image, shape), resized_labels(instances, shape)


def cut(image: Image, instance: Array) -> Patches:
    """The floor(H / 30) × floor(W / 30) patches of the instance's clipped image, without those more than half void."""
    left, top, width, height = cv2.boundingRect(instance.astype(np.uint8))
    rows, columns = height // PATCH_PX, width // PATCH_PX

    def tiles(values: Array) -> Array:
        clipped = values[top : top + rows * PATCH_PX, left : left + columns * PATCH_PX]
        grid = clipped.reshape(rows, PATCH_PX, columns, PATCH_PX, *values.shape[2:]).swapaxes(1, 2)
        return grid.reshape(rows * columns, *grid.shape[2:])

    solid = tiles(instance)
    kept = solid.mean((1, 2)) >= 1 - MAX_VOID
    corners = np.indices((rows, columns)).reshape(2, -1).T * PATCH_PX + (top, left)
    return Patches((tiles(image) * solid[..., None])[kept], solid[kept], corners[kept])
