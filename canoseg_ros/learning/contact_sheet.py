"""Pictures of a catalog's outlines, to check by eye."""

from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from canoseg_ros.arrays import Image
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.face import Face
from canoseg_ros.storage import write_atomically

TILE_PX, CAPTION_PX = 200, 34
COLUMNS, PER_SHEET = 10, 100
SETTLED, PROVISIONAL = (60, 220, 60), (0, 150, 255)


def _tile(catalog: Catalog, face: Face) -> Image:
    photo, outline = catalog.photo(face)[..., :3], face.outline
    scale, colour = (TILE_PX - 6) / max(photo.shape[:2]), PROVISIONAL if outline.provisional else SETTLED
    small, tile = (
        cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
        np.zeros((TILE_PX + CAPTION_PX, TILE_PX, 3), np.uint8),
    )
    tile[3 : 3 + small.shape[0], 3 : 3 + small.shape[1]] = small
    points = np.rint(16 * (np.array(outline.silhouette or outline.corners) * small.shape[1::-1] + 2.5)).astype(np.int32)
    cv2.polylines(tile, [points], True, colour, 1, cv2.LINE_AA, shift=4)
    if not outline.provisional:
        cv2.circle(tile, points[0].tolist(), 64, colour, -1, cv2.LINE_AA, shift=4)  # the face's top left
    captioned = PIL.Image.fromarray(tile)
    caption = f"{face.object}/{face.face}\n{outline.source}"
    ImageDraw.Draw(captioned).text((3, TILE_PX), caption, colour, ImageFont.load_default(12), spacing=2)
    return np.asarray(captioned)


def write_contact_sheets(catalog: Catalog) -> list[Path]:
    """`outlines-1.jpg` and on, in the catalog's folder, of every face that is not a plain crop."""
    faces, paths = [face for face in catalog.faces if face.outline.source != "cropped"], list[Path]()
    for start in range(0, len(faces), PER_SHEET):
        tiles = [_tile(catalog, face) for face in faces[start : start + PER_SHEET]]
        columns = min(len(tiles), COLUMNS)
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
        sheet = np.vstack([np.hstack(tiles[k : k + columns]) for k in range(0, len(tiles), columns)])
        paths.append(catalog.folder / f"outlines-{len(paths) + 1}.jpg")
        write_atomically(paths[-1], cv2.imencode(".jpg", sheet)[1].tobytes())
    for stale in set(catalog.folder.glob("outlines-[0-9]*.jpg")).difference(paths):
        stale.unlink()
    return paths
