"""Invented products, drawn with Pillow."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from canoseg_ros.arrays import Image

T = TypeVar("T")
Colour = tuple[int, int, int]
Area = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the face

GOODS = ("oats", "tea", "crackers", "rice", "cocoa", "pasta", "muesli", "soap", "biscuits", "lentils", "wafers", "figs")
WHITE, INK = (248, 246, 240), (28, 26, 30)


def one_of(rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def _word(rng: np.random.Generator, syllables: int) -> str:
    return "".join(one_of(rng, "bcdfghjklmnprstvwz") + one_of(rng, "aeiou") for _ in range(syllables))


def _colour(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))
    return red, green, blue


@lru_cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


@dataclass(frozen=True)
class Brand:
    """What the faces of one product share."""

    name: str
    goods: str
    ground: Colour
    accent: Colour
    lettering: Colour
    weight: int
    slant: float

    @classmethod
    def invent(cls, rng: np.random.Generator, goods: str = "") -> "Brand":
        hue, pale = rng.random(), rng.random() < 0.35
        ground = _colour(hue, rng.uniform(0, 0.25), 0.94) if pale else _colour(hue, *rng.uniform((0.6, 0.35), 0.95))
        accent = _colour(hue + rng.uniform(0.08, 0.6), *rng.uniform((0.6, 0.55), 0.98))
        lettering = _colour(hue + rng.uniform(0, 0.5), 0.85, rng.uniform(0.15, 0.55)) if pale else WHITE
        name = one_of(rng, [str.upper, str.title])(_word(rng, int(rng.integers(2, 4))))
        slant = one_of(rng, [0, 0, 0.22])
        return cls(name, goods or one_of(rng, GOODS), ground, accent, lettering, int(rng.integers(1, 5)), slant)


class _Sheet:
    """One face being printed."""

    def __init__(self, rng: np.random.Generator, brand: Brand, size: tuple[int, int], photos: Sequence[Image]) -> None:
        self.rng, self.brand, self.photos = rng, brand, photos
        self.image = PIL.Image.new("RGB", size, brand.ground)
        self.pen = ImageDraw.Draw(self.image)

    def pixels(self, area: Area) -> tuple[int, int, int, int]:
        left, top, right, bottom = (round(value) for value in np.multiply(area, self.image.size * 2))
        return left, top, max(right, left + 2), max(bottom, top + 2)

    def decorate(self) -> None:
        """Waves, rays or spots behind everything else."""
        rng, (width, height) = self.rng, self.image.size
        tint = tuple(round(0.8 * a + 0.2 * b) for a, b in zip(self.brand.ground, self.brand.lettering, strict=True))
        style, centre = rng.integers(3), rng.uniform(0.3, 0.7, 2) * (width, height)
        for angle in range(0, 360, 24) if style == 0 else ():
            self.pen.pieslice([*(centre - width - height), *(centre + width + height)], angle, angle + 11, tint)
        for spot in rng.random((30 * int(style == 1), 2)) * (width, height):
            radius = rng.uniform(0.01, 0.04) * width
            self.pen.ellipse([*(spot - radius), *(spot + radius)], tint)
        xs = np.linspace(0, 1, 40)
        ys = rng.uniform(0.62, 0.88) + rng.uniform(0, 0.07) * np.sin(xs * rng.uniform(2, 9) + rng.uniform(0, 6))
        self.pen.polygon([*zip(xs * width, ys * height, strict=True), (width, height), (0, height)], self.brand.accent)

    def headline(self, text: str, area: Area, colour: Colour, shadow: bool = False) -> None:
        left, top, right, bottom = self.pixels(area)
        stencil = PIL.Image.new("L", (64 * len(text) + 60, 100))
        ImageDraw.Draw(stencil).text((30, 8), text, 255, _font(64), stroke_width=self.brand.weight)
        stencil = stencil.transform(stencil.size, PIL.Image.Transform.AFFINE, (1, self.brand.slant, 0, 0, 1, 0))
        stencil = stencil.crop(stencil.getbbox())
        width = min(right - left, round(1.5 * (bottom - top) * stencil.width / stencil.height))
        stencil, left = stencil.resize((max(width, 1), bottom - top)), (left + right - width) // 2
        if shadow:
            self.image.paste(INK, (left + 2, top + 3), stencil)
        self.image.paste(colour, (left, top), stencil)

    def small_print(self, area: Area, ruled: bool) -> None:
        left, top, right, bottom = box = self.pixels(area)
        panel = PIL.Image.new("RGB", (right - left, bottom - top), WHITE) if ruled else self.image.crop(box)
        pen, size = ImageDraw.Draw(panel), int(self.rng.integers(10, 19))
        for y in range(3, panel.height - size, size + 4):
            words = [_word(self.rng, int(self.rng.integers(1, 4))) for _ in range(self.rng.integers(1, 4) * 3)]
            pen.text(
                (5, y), " ".join(words[:2] if ruled else words), INK if ruled else self.brand.lettering, _font(size)
            )
            if ruled:
                pen.text((panel.width - 5, y), f"{self.rng.integers(400)} g", INK, _font(size), anchor="ra")
                pen.line([3, y + size + 2, panel.width - 3, y + size + 2], INK, one_of(self.rng, [1, 1, 1, 3]))
        self.image.paste(panel, (left, top))

    def barcode(self, area: Area) -> None:
        left, top, right, bottom = self.pixels(area)
        bars = np.pad(np.tile(self.rng.random(60) < 0.5, (12, 1)), ((1, 2), (4, 4)))
        self.image.paste(
            PIL.Image.fromarray(245 - 220 * bars.astype(np.uint8)).resize((right - left, bottom - top)), (left, top)
        )

    def picture(self, area: Area) -> None:
        """A part of a photo if there are any, else a heap of drawn food."""
        rng, (left, top, right, bottom) = self.rng, self.pixels(area)
        size = (right - left, bottom - top)
        if self.photos and rng.random() < 0.7:
            picture = PIL.Image.fromarray(random_crop(rng, one_of(rng, self.photos), size))
        else:
            picture, hue = PIL.Image.new("RGB", size, WHITE), one_of(rng, [0.02, 0.08, 0.1, 0.12, 0.25, 0.92])
            pen, grain = ImageDraw.Draw(picture), rng.uniform(0.05, 0.13) * min(size)
            for centre in rng.normal(0.5, 0.22, (70, 2)) * size:
                radii, shade = grain * rng.uniform(0.6, 1.4, 2), hue + one_of(rng, [0, 0, 0, 0.03, -0.1])
                for step in np.linspace(0, 0.8, 5):
                    middle, reach = centre - 0.3 * step * radii, radii * (1 - step)
                    pen.ellipse(
                        [*(middle - reach), *(middle + reach)], _colour(shade, 0.9 - 0.6 * step, 0.5 + 0.6 * step)
                    )
        window = PIL.Image.new("L", size)
        ImageDraw.Draw(window).rounded_rectangle([0, 0, *size], min(size) * one_of(rng, [0.02, 0.15, 0.49]), 255)
        self.image.paste(picture, (left, top), window)

    def badge(self, x: float, y: float) -> None:
        dx, dy = 0.14 * min(self.image.size) / np.array(self.image.size)
        turns = np.linspace(0, 2 * np.pi, 29)
        reach = np.where(np.arange(29) % 2, self.rng.uniform(0.75, 1), 1)
        points = np.column_stack([x + dx * reach * np.cos(turns), y + dy * reach * np.sin(turns)]) * self.image.size
        self.pen.polygon(points.ravel().tolist(), _colour(self.rng.uniform(0, 0.17), 0.85, 0.97))
        text = f"{5 * self.rng.integers(2, 99)}{one_of(self.rng, 'g%x')}"
        self.headline(text, (x - 0.65 * dx, y - 0.35 * dy, x + 0.65 * dx, y + 0.35 * dy), INK)


def random_crop(rng: np.random.Generator, photo: Image, size: tuple[int, int]) -> Image:
    """Some part of a photo, at `size` (width, height)."""
    reach = rng.uniform(0.35, 1) * min(photo.shape[1] / size[0], photo.shape[0] / size[1])
    width, height = (max(int(reach * side), 1) for side in size)
    left, top = rng.integers(0, (photo.shape[1] - width + 1, photo.shape[0] - height + 1))
    return cv2.resize(photo[top : top + height, left : left + width], size, interpolation=cv2.INTER_AREA)


def draw_face(
    rng: np.random.Generator, brand: Brand, size: tuple[int, int], back: bool = False, photos: Sequence[Image] = ()
) -> Image:
    """One face of `size` (width, height) pixels. A narrow one is laid out as a side panel."""
    if size[1] > 1.9 * size[0]:
        return np.ascontiguousarray(np.rot90(draw_face(rng, brand, (size[1], size[0]), back, photos)))
    sheet, shift = _Sheet(rng, brand, size, photos), rng.uniform(-0.03, 0.03)
    sheet.decorate()
    if size[0] > 1.9 * size[1]:
        sheet.headline(brand.name, (0.05, 0.12, 0.5 + 3 * shift, 0.48), brand.lettering, shadow=True)
        sheet.headline(f"{_word(rng, 2)} {brand.goods}", (0.05, 0.56, 0.5, 0.76), brand.lettering)
        (sheet.barcode if back else sheet.picture)((0.64 + shift, 0.18, 0.94, 0.84))
    elif back:
        sheet.headline(brand.name, (0.08, 0.04, 0.6, 0.14 + shift), brand.lettering)
        sheet.small_print((0.07, 0.2, 0.93, 0.38), ruled=False)
        sheet.small_print((0.07, 0.41, 0.52 + shift, 0.94), ruled=True)
        sheet.picture((0.58, 0.42, 0.94, 0.72 + shift))
        sheet.barcode((0.6, 0.8, 0.93, 0.94))
    else:
        sheet.picture((0.12 + 2 * shift, 0.42, 0.88 + 2 * shift, 0.86))
        sheet.headline(brand.name, (0.07, 0.06, 0.93, 0.23 + shift), brand.lettering, shadow=True)
        sheet.headline(f"{_word(rng, 2)} {brand.goods}".title(), (0.14, 0.29, 0.86, 0.38), brand.lettering)
        sheet.headline(" ".join(_word(rng, n) for n in (2, 1, 3)), (0.1, 0.9, 0.9, 0.95), WHITE)
        sheet.badge(one_of(rng, [0.18, 0.82]), rng.uniform(0.5, 0.78))
    return cv2.cvtColor(np.asarray(sheet.image), cv2.COLOR_RGB2BGR)
