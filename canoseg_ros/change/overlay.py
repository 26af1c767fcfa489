"""Changes drawn over their frame, and instances over the stored views."""

import cv2
import numpy as np
from scipy import ndimage

from canoseg_ros.arrays import Image
from canoseg_ros.change.grids import resized, resized_labels
from canoseg_ros.change.results import NOT_COMPARABLE, ChangeReport, tight_mask
from canoseg_ros.change.scene import Scene
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.overlay import WHITE, Label, colour_of, draw_labels, tint

COLOURS = {"added": (90, 255, 90), "removed": (255, 110, 255)}
TILE_PX = 640


def draw_changes(frame: Frame, report: ChangeReport) -> Image:
    """Additions in green, removals in magenta, and what was not judged in dark grey."""
    picture = frame.bgr.copy()
    grey = cv2.transform(picture, np.full((3, 3), 0.15))
    np.copyto(picture, grey, where=(report.labels() == NOT_COMPARABLE)[..., None])
    labels: list[Label] = []
    for change in report.changes:
        mask, colour = change.mask, COLOURS[change.kind]
        tint(picture, mask, colour)
        text = f"{change.kind} {change.score:.2f}" + (f" on {change.instance}" if change.instance else "")
        below = mask.top + mask.pixels.shape[0] + max(picture.shape) / 60
        labels.append((text, (mask.left + mask.pixels.shape[1] / 2, below), colour))
    if report.status == "other_place":
        labels.append(("another place: not compared", (frame.shape[1] / 2, frame.shape[0] / 2), WHITE))
    draw_labels(picture, labels)
    return picture


def draw_instances(scene: Scene) -> Image:
    """All views on one sheet, each instance with its name and one colour throughout."""
    tiles = []
    for view in scene.views:
        scale = TILE_PX / max(view.image.shape)
        shape = max(round(scale * view.image.shape[0]), 1), max(round(scale * view.image.shape[1]), 1)
        tile, numbers = resized(view.image, shape), resized_labels(view.instances, shape)
        labels: list[Label] = [(view.name, (0, 0), WHITE)]
        for number in np.unique(numbers[numbers > 0]).tolist():
            tint(tile, tight_mask(numbers == number, shape), colour_of(number))
            depth = ndimage.distance_transform_cdt(np.pad(numbers == number, 1))
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            labels.append((scene.instances[number - 1].name, (float(x), float(y)), colour_of(number)))
        draw_labels(tile, labels)
        tiles.append(tile)
    height, width = np.max([tile.shape[:2] for tile in tiles], axis=0)
    columns = int(np.ceil(len(tiles) ** 0.5))
    sheet = np.zeros((-(-len(tiles) // columns) * height, columns * width, 3), np.uint8)
    for number, tile in enumerate(tiles):
        top, left = number // columns * height, number % columns * width
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet
