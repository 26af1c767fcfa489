"""From a rough map of an object to its pixels."""

import cv2
import numpy as np
from scipy import ndimage

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.change.colours import log_ratio, patch_colours
from canoseg_ros.change.grids import resized

PX_PER_CELL = 11
MAYBE_NOT, MAYBE, SURELY = 0.15, 0.67, 1.02


def cut_out(image: Image, without: Image, belief: Floats) -> tuple[Array, Floats]:
    """A square bool mask that follows the image's edges, and the two images' log ratio at its resolution.

    `without` shows the same place without the object. `belief`, per cell, is about 1 on the object and 0 around it.
    """
    side = PX_PER_CELL * len(belief)
    belief = cv2.resize(belief.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    # Features spill over an object's edge. A pixel that kept its colour is less likely part of it.
    ratio = log_ratio(image, without, (side, side), belief < 0.3)
    kept = np.exp(-(ratio**2).sum(2) / 0.12**2)
    return _grab(resized(image, (side, side)), belief - 0.3 * kept + 0.08 * (1 - kept) * (belief > 0.2)), ratio


def edge_ratio(image: Image, without: Image, pixels: Array) -> float:
    """How much sharper a mask's outline is in `image` than in `without`, as a mean log ratio of gradients."""
    rim = cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0

    def sharpness(crop: Image) -> float:
        logs = cv2.GaussianBlur(patch_colours(crop, pixels.shape).reshape(*pixels.shape, 3), (0, 0), 1)
        gradients = np.hstack([cv2.Sobel(logs, -1, dx, 1 - dx)[rim] for dx in (0, 1)])
        return float(np.log(np.linalg.norm(gradients, axis=1) + 0.2).sum() / max(rim.sum(), 1))

    return sharpness(image) - sharpness(without)


def _grab(image: Image, belief: Floats) -> Array:
    rough = belief > MAYBE
    if not 20 < rough.sum() < rough.size - 20:  # too few pixels for a colour model
        return rough
    kinds = [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD]
    labels = np.select([belief > SURELY, rough, belief > MAYBE_NOT], kinds, cv2.GC_BGD).astype(np.uint8)
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(image, labels, (0, 0, 0, 0), *models, 1, cv2.GC_INIT_WITH_MASK)
    numbers, count = ndimage.label((labels == cv2.GC_FGD) | (labels == cv2.GC_PR_FGD))
    if not count:
        return rough
    return ndimage.binary_fill_holes(numbers == 1 + np.bincount(numbers.ravel())[1:].argmax())
