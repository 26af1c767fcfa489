"""Results drawn over their frame."""

import colorsys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from canoseg_ros.arrays import Array, Image
from canoseg_ros.frames.frame import Frame
from canoseg_ros.results import Mask, Plane

Colour = tuple[int, int, int]  # blue, green, red
Label = tuple[str, Sequence[float], Colour]  # text, the pixel at its centre, background

WHITE, BLACK = (255, 255, 255), (0, 0, 0)


def colour_of(number: int) -> Colour:
    """A bright colour that differs clearly from those of the next few numbers."""
    red, green, blue = colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.7, 1.0)
    return round(blue * 255), round(green * 255), round(red * 255)


def line_width(picture: Image) -> int:
    return max(round(max(picture.shape) / 640), 1)


def tint(picture: Image, mask: Mask, colour: Colour, opacity: float = 0.3, outline: bool = True) -> None:
    """Colour a mask's pixels, in place."""
    if not mask.pixels.any():
        return
    crop, inside = picture[mask.window], mask.pixels.astype(np.uint8)
    mixed = cv2.transform(crop, np.column_stack([np.eye(3) * (1 - opacity), np.multiply(colour, opacity)]))
    crop[...] = cv2.copyTo(mixed, inside, crop.copy())
    if outline:
        contours = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(mask.left, mask.top))[0]
        cv2.drawContours(picture, contours, -1, colour, line_width(picture), cv2.LINE_AA)


def draw_labels(picture: Image, labels: Iterable[Label]) -> None:
    """Write labels in place, each moved down until it covers none before it."""
    taken: list[tuple[int, int, int, int]] = []
    for text, (x, y), colour in labels:
        tag = _tag(text, max(round(max(picture.shape) / 80), 11), colour)[: picture.shape[0], : picture.shape[1]]
        height, width = tag.shape[:2]
        left, top = int(np.clip(x - width / 2, 0, picture.shape[1] - width)), max(int(y - height / 2), 0)
        for other_top, other_bottom, other_left, other_right in sorted(taken):
            if left < other_right and other_left < left + width and top < other_bottom and other_top < top + height:
                top = other_bottom + 1
        top = min(top, picture.shape[0] - height)
        picture[top : top + height, left : left + width] = tag
        taken.append((top, top + height, left, left + width))


@lru_cache(maxsize=8)
def _font(size: int) -> PIL.ImageFont.FreeTypeFont | PIL.ImageFont.ImageFont:
    with suppress(OSError):  # Pillow's own font has no accents
        return PIL.ImageFont.truetype("DejaVuSans.ttf", size)
    return PIL.ImageFont.load_default(size)


@lru_cache(maxsize=512)
def _tag(text: str, size: int, colour: Colour) -> Array:
    margin = size // 3
    tag = PIL.Image.new("RGB", (int(_font(size).getlength(text)) + 2 * margin, size + 2 * margin), colour)
    PIL.ImageDraw.Draw(tag).text((margin, tag.height / 2), text, BLACK, _font(size), anchor="lm")
    return np.asarray(tag)


def draw_planes(frame: Frame, planes: Sequence[Plane]) -> Image:
    """Masks coloured by id, a ring on each grasp, and names numbered in the order of picking."""
    picture = frame.bgr.copy()
    thickness = line_width(picture)
    for plane in reversed(planes):
        tint(picture, plane.mask, colour_of(plane.registration.id))
    labels: list[Label] = []
    for rank, plane in enumerate(planes, 1):
        found, colour = plane.registration, colour_of(plane.registration.id)
        text = f"{found.object}{'?' * found.ambiguous} / {found.face}"
        if plane.grasp:
            x, y = map(round, plane.grasp.pixel)
            radius = thickness * (8 if rank == 1 else 5)
            for ring_colour, width in ((BLACK, 3 * thickness), (WHITE, thickness + 1)):
                cv2.circle(picture, (x, y), radius, ring_colour, width, cv2.LINE_AA)
            cv2.circle(picture, (x, y), thickness + 1, colour, -1, cv2.LINE_AA)
            labels.append((f"{rank}. {text}", (x, y + radius + 10 * thickness), colour))
        elif plane.mask.pixels.any():
            y, x = np.median(np.nonzero(plane.mask.pixels), axis=1)
            labels.append((text, (x + plane.mask.left, y + plane.mask.top), colour))
    draw_labels(picture, labels)
    return picture
