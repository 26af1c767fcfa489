"""The matchers' interface, and the choice between them."""

from pickle import UnpicklingError
from typing import Protocol

import cv2
import numpy as np

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.errors import CanosegError
from canoseg_ros.settings import RegistrationSettings


class Matcher(Protocol):
    def __call__(self, first: Image, second: Image) -> tuple[Floats, Floats]:
        """(n, 2) matching pixels of two upright images. They have one size, in multiples of 16."""


def match_sift(first: Image, second: Image) -> tuple[Floats, Floats]:
    """SIFT with Lowe's ratio test: the paper's baseline."""
    sift = cv2.SIFT.create()
    (a, of_a), (b, of_b) = (sift.detectAndCompute(image, None) for image in (first, second))
    nearest = cv2.BFMatcher().knnMatch(of_a, of_b, 2) if a and len(b) > 1 else []
    pairs = np.array([(a[m.queryIdx].pt, b[m.trainIdx].pt) for m, n in nearest if m.distance < 0.8 * n.distance])
    return pairs.reshape(-1, 2, 2)[:, 0], pairs.reshape(-1, 2, 2)[:, 1]


def load_matcher(settings: RegistrationSettings) -> Matcher | None:
    """None for `index`, which needs no second matcher."""
    if settings.matcher in ("index", "sift"):
        return match_sift if settings.matcher == "sift" else None
    from canoseg_ros.devices import torch_device
    from canoseg_ros.matchers.learned import LOADERS

    try:
        return LOADERS[settings.matcher](settings.matcher_weights, torch_device(settings.device))
    except ImportError as error:
        raise CanosegError(f"matcher {settings.matcher} needs {error.name}: install the `matchers` extra") from error
    except (OSError, RuntimeError, ValueError, KeyError, UnpicklingError, EOFError) as error:
        raise CanosegError(
            f"cannot load the weights of matcher {settings.matcher} from {settings.matcher_weights or 'its hub'} "
            f"({str(error).partition(chr(10))[0]}); set matcher_weights to a folder that holds them"
        ) from error
