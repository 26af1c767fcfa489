"""Image files in."""

from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps

from canoseg_ros.arrays import Array, Image
from canoseg_ros.errors import CanosegError

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


def images_in(folder: Path) -> list[Path]:
    """The folder's images in name order, without hidden files."""
    return sorted(p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))


def read_photo(path: Path) -> Array:
    """An image as a viewer shows it: (height, width, 4) uint8 BGRA, opaque unless the file says otherwise."""
    try:
        with PIL.Image.open(path) as image:
            return cv2.cvtColor(np.asarray(PIL.ImageOps.exif_transpose(image).convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    except OSError as error:
        raise CanosegError(f"{path}: cannot read the image ({error})") from error


def read_image(path: Path) -> Image:
    """An image as a viewer shows it, without alpha."""
    return cv2.cvtColor(read_photo(path), cv2.COLOR_BGRA2BGR)
