"""Image files in and out."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageCms
import PIL.ImageOps

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.errors import CanosegError

with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()

SUFFIXES = {f".{suffix}" for suffix in "avif bmp gif heic heif jfif jpeg jpg pgm png ppm tif tiff webp".split()}  # noqa: SIM905
# Pillow knows more, but opens some of them by running another program.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
LITTER = ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")
MAX_PIXELS = 250_000_000  # above a 200-megapixel phone
MAX_SIDE = 32_000  # OpenCV warps nothing larger

PIL.Image.init()
PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns above this, and refuses above twice this
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)
TOO_LARGE = f"the limit is {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a side"


def entries_in(folder: Path) -> list[Path]:
    """The folder's entries in name order, without hidden files and what file managers leave behind."""
    try:
        return sorted(p for p in folder.iterdir() if not p.name.startswith(".") and p.name not in LITTER)
    except OSError as error:
        raise CanosegError(f"{folder}: cannot list the folder ({error.strerror})") from error


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def images_in(folder: Path) -> list[Path]:
    """The folder's images in name order, without hidden files."""
    return [path for path in entries_in(folder) if is_image(path)]


def check_size(width: int, height: int) -> None:
    """Refuse an image by the size that its header gives."""
    if width < 1 or height < 1:
        raise CanosegError(f"the image is empty ({width}×{height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise CanosegError(f"the image is {width}×{height}; {TOO_LARGE}")


def eight_bit(image: Array) -> Array:
    """Cameras put 10, 12 or 14 bits in the low end of 16, so the brightest pixel tells which bits to keep."""
    if image.dtype == np.uint8:
        return image
    brightest = int(image.max())
    bits = next((bits for bits in (10, 12, 14) if brightest < 1 << bits), 16)
    return (np.clip(image, 0, 65535) >> (bits - 8)).astype(np.uint8)


@contextmanager
def opened(source: Path | io.BytesIO) -> Iterator[PIL.Image.Image]:
    """An image whose size is within the limit, not yet decoded. Whatever then fails becomes a CanosegError."""
    where = f"{source}: " if isinstance(source, Path) else ""
    try:
        with PIL.Image.open(source, formats=[name for name in FORMATS if name in PIL.Image.OPEN]) as image:
            check_size(*image.size)
            yield image
    except PIL.Image.DecompressionBombError as error:
        raise CanosegError(f"{where}the image is too large; {TOO_LARGE}") from error
    except PIL.UnidentifiedImageError as error:
        if isinstance(source, Path) and "HEIF" not in PIL.Image.OPEN and _is_heic(source):
            raise CanosegError(f"{where}HEIC needs its decoder: pip install pillow-heif, or export as JPEG") from error
        raise CanosegError(f"{where}cannot read the image: it is damaged, or not JPEG, PNG, WebP or TIFF") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise CanosegError(f"{where}cannot read the image ({getattr(error, 'strerror', None) or error})") from error
    except CanosegError as error:
        raise CanosegError(f"{where}{error}") from error


def _is_heic(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1")


def read_photo(path: Path) -> Array:
    """An image as a viewer shows it: (height, width, 4) uint8 BGRA, opaque unless the file says otherwise."""
    with opened(Path(path)) as image:
        PIL.ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
            return cv2.cvtColor(eight_bit(np.asarray(image)), cv2.COLOR_GRAY2BGRA)
        if image.mode == "F":
            raise CanosegError("floating-point pixels have no agreed brightness; save it with 8 or 16 bits")
        return cv2.cvtColor(np.asarray(_in_srgb(image).convert("RGBA")), cv2.COLOR_RGBA2BGRA)


def _in_srgb(image: PIL.Image.Image) -> PIL.Image.Image:
    """Colours tell look-alikes apart, so print artwork and wide-gamut photos are brought to a camera's."""
    if image.mode in ("RGB", "RGBA", "CMYK") and (embedded := image.info.get("icc_profile")):
        with suppress(OSError, PIL.ImageCms.PyCMSError):  # viewers ignore a broken profile too
            profile = PIL.ImageCms.ImageCmsProfile(io.BytesIO(embedded))
            if "sRGB" not in PIL.ImageCms.getProfileDescription(profile):
                srgb, mode = PIL.ImageCms.createProfile("sRGB"), image.mode.replace("CMYK", "RGB")
                return PIL.ImageCms.profileToProfile(image, profile, srgb, outputMode=mode) or image
    return image


def read_image(path: Path) -> Image:
    """An image as a viewer shows it, without alpha."""
    return cv2.cvtColor(read_photo(path), cv2.COLOR_BGRA2BGR)


def read_depth(path: Path) -> Floats:
    """A 16-bit PNG in millimetres, as float32 metres."""
    with opened(path) as image:
        if not image.mode.startswith("I"):
            raise CanosegError(f"depth must be one 16-bit channel of millimetres, and this image is {image.mode}")
        return np.asarray(image).astype(np.float32) / 1000


def write_image(path: Path, image: Array) -> None:
    """Save in the format of the suffix. Unlike `cv2.imwrite`, a failure is an OSError."""
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
