"""Prints to train on, and what light and cameras do to them."""

import cv2
import numpy as np
import skimage.data

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.synthetic.packaging import Brand, draw_face, one_of, random_crop
from canoseg_ros.synthetic.rendering import cloud, expose

# Shipped inside scikit-image; each is in the public domain or CC0.
PHOTOS = (
    "astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "hubble_deep_field", "rocket", "text",
)  # fmt: skip


def load_photos() -> list[Image]:
    photos = [getattr(skimage.data, name)() for name in PHOTOS]
    return [np.dstack([photo] * 3) if photo.ndim == 2 else photo for photo in photos]


def _recolour(rng: np.random.Generator, image: Image) -> Image:
    mix = np.eye(3)[rng.permutation(3)] + rng.normal(0, 0.15, (3, 3))
    return cv2.transform(image, mix)


def _collage(rng: np.random.Generator, size: tuple[int, int]) -> Image:
    """Shapes and stroked lettering of all sizes, for the styles that the packaging lacks."""
    palette = rng.integers(0, 256, (5, 3)).tolist()
    image = np.full((size[1], size[0], 3), palette[0], np.uint8)
    for reach in np.sort(rng.uniform(4, 11, rng.integers(5, 70)) ** 4 / 110)[::-1]:
        centre, colour, kind = rng.random(2) * size, one_of(rng, palette), rng.integers(4)
        at = centre.astype(int).tolist()
        if kind == 0:
            axes = (reach * rng.uniform(0.3, 1, 2)).astype(int).tolist()
            cv2.ellipse(image, at, axes, rng.uniform(0, 180), 0, 360, colour, one_of(rng, [-1, -1, 3]), cv2.LINE_AA)
        elif kind == 1:
            cv2.fillPoly(image, [(centre + rng.normal(0, reach, (4, 2))).astype(np.int32)], colour, cv2.LINE_AA)
        else:
            text = "".join(map(chr, rng.integers(48, 123, rng.integers(3, 14))))
            cv2.putText(
                image, text, at, int(rng.integers(8)), 0.4 + reach / 40, colour, 1 + int(reach / 18), cv2.LINE_AA
            )
    return image


def _grain(rng: np.random.Generator, size: tuple[int, int]) -> Image:
    """A nearly plain surface, such as card or wood."""
    fibres = cv2.resize(rng.standard_normal(rng.integers(4, 90, 2), np.float32), size, interpolation=cv2.INTER_CUBIC)
    shade = 1 + rng.uniform(0.01, 0.07) * (fibres + 0.6 * cloud(rng, size[::-1], int(rng.integers(8, 80))))
    return np.clip(shade[..., None] * (rng.uniform(70, 210) + rng.normal(0, 30, 3)), 0, 255).astype(np.uint8)


def make_prints(rng: np.random.Generator, count: int) -> list[Image]:
    """Packaging, photos, collages and plain surfaces, in the shapes of boxes' faces."""
    photos, prints = load_photos(), []
    for kind in rng.choice(4, count, p=(0.5, 0.2, 0.2, 0.1)):
        size = (int(one_of(rng, [rng.integers(230, 360), rng.integers(100, 360)])), 400)
        if kind == 0:
            image = draw_face(rng, Brand.invent(rng), size, back=rng.random() < 0.4, photos=photos)
        else:
            image = (
                random_crop(rng, one_of(rng, photos), size) if kind == 1 else (_collage, _grain)[kind - 2](rng, size)
            )
        prints.append(_recolour(rng, image) if rng.random() < 0.6 else image)
    return prints


def relight(rng: np.random.Generator, bgr: Image | Floats) -> Floats:
    """Uneven light, and sometimes glare."""
    lit = bgr * np.exp(rng.uniform(0, 0.15) * cloud(rng, bgr.shape, 3))[..., None]
    if rng.random() < 0.3:
        glare = np.clip(
            rng.uniform(0.4, 1.2) * (cloud(rng, bgr.shape, int(rng.integers(3, 7))) - 0.7), 0, rng.uniform(0.3, 0.85)
        )
        lit += glare[..., None] * (255 - lit)
    return lit


def photograph(rng: np.random.Generator, bgr: Floats, blur_px: float, noise: float) -> Image:
    """Another camera's colours, exposure and tone curve, with up to this much blur and noise."""
    saturation, exposure = np.exp(rng.normal(0, 0.22)), np.exp(rng.uniform(-0.9, 0.4))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.025, (3, 3))
    mix *= exposure * np.exp(rng.normal(0, 0.09, (3, 1))) / 255
    toned = 255 * cv2.pow(cv2.transform(bgr, mix).clip(0, 1), float(np.exp(rng.normal(0, 0.2))))
    return expose(rng, toned, rng.uniform(0.2, blur_px), noise * rng.random() ** 2)
