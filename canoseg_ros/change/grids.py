"""Small tools for maps over a picture's patches. Positions are x, y in patches, with centres at whole numbers."""

import cv2
import numpy as np
from scipy import ndimage

from canoseg_ros.arrays import Array, Floats

SQUARE = np.ones((3, 3), bool)


def resized(image: Array, shape: tuple[int, ...]) -> Array:
    shrinks = shape[0] * shape[1] < image.shape[0] * image.shape[1]
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def resized_mask(mask: Array, shape: tuple[int, ...]) -> Array:
    return resized(mask * np.uint8(255), shape) > 127


def resized_labels(labels: Array, shape: tuple[int, ...]) -> Array:
    """Each label's outline stays smooth when it is enlarged."""
    result, best = np.zeros(shape[:2], labels.dtype), np.zeros(shape[:2], np.float32)
    for label in np.unique(labels):
        share = resized((labels == label).astype(np.float32), shape)
        result[share > best], best = label, np.maximum(best, share)
    return result


def centres(grid: tuple[int, ...]) -> Floats:
    """(rows * columns, 2) positions, row by row."""
    return np.indices(grid[:2], np.float32)[::-1].reshape(2, -1).T


def squared_distances(a: Floats, b: Floats) -> Floats:
    return (a[:, :1] - b[:, 0]) ** 2 + (a[:, 1:] - b[:, 1]) ** 2


def sample(values: Array, positions: Floats) -> Array:
    """A (rows, columns, ...) map, interpolated at (height, width, 2) positions."""
    return cv2.remap(values, positions[..., 0], positions[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def pooled(features: Floats, sigma: float = 0.6) -> Floats:
    """(patches, channels) unit features from a (rows, columns, channels) grid, each mixed with its neighbours."""
    rows, columns, channels = features.shape
    kernel, mixed = cv2.getGaussianKernel(3, sigma, cv2.CV_32F).ravel(), features.astype(np.float32, copy=False)
    for size in (columns, rows):  # as matrix products, which take any number of channels
        mixed = (ndimage.convolve1d(np.eye(size, dtype=np.float32), kernel, 0, mode="nearest") @ mixed).swapaxes(0, 1)
    mixed = mixed.reshape(-1, channels)
    return mixed / np.sqrt(np.einsum("nc,nc->n", mixed, mixed))[:, None]


def blob_at(mask: Array, seed: tuple[np.intp, ...]) -> Array:
    """The connected part of a mask that holds `seed`, which counts as set."""
    mask = mask.copy()
    mask[seed] = True
    numbers = ndimage.label(mask)[0]
    return numbers == numbers[seed]


def grown(mask: Array, steps: int = 1) -> Array:
    return ndimage.binary_dilation(mask, SQUARE, steps)


def border_share(mask: Array) -> float:
    """How much of a mask's outline is the picture's border."""
    outline = mask & ~ndimage.binary_erosion(mask)
    return float(1 - outline[1:-1, 1:-1].sum() / max(outline.sum(), 1))
