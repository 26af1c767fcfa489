"""One face of a catalog, and the two files that hold it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import safetensors.numpy

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.catalog.outline import Outline
from canoseg_ros.geometry import UNIT_SQUARE, face_from_image, image_from_face, project, quad_from_face, sides_of
from canoseg_ros.registration.descriptors import WEIGHTS
from canoseg_ros.registration.features import VIEWS, print_features
from canoseg_ros.registration.template import sketch_of

PRINT_PX = 420**2  # area of the rectified print
CAMERA_SHAPES = (1, 5 / 4, 4 / 3, 3 / 2, 16 / 10, 16 / 9)
UNCROPPED_ZOOM = 2.0  # the face is only a part of such a photo
# Features that were made with other weights or views are made again.
RECIPE = hashlib.sha256(WEIGHTS.read_bytes() + repr(VIEWS).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Face:
    """A named photo with what is known about it."""

    object: str
    face: str
    size_m: tuple[float, float] | None  # width and height
    photo_id: str  # a hash of the supplied file
    photo_size: tuple[int, int]  # width and height of the supplied photo, as a viewer shows it
    outline: Outline
    features_id: str

    @classmethod
    def of(
        cls,
        names: tuple[str, str],
        size_m: tuple[float, float] | None,
        photo_id: str,
        photo_size: tuple[int, int],
        outline: Outline,
    ) -> "Face":
        made_from = repr((RECIPE, names, size_m, photo_id, outline))
        return cls(*names, size_m, photo_id, photo_size, outline, hashlib.sha256(made_from.encode()).hexdigest()[:24])

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Face":
        outline = stored["outline"]
        return cls(
            stored["object"],
            stored["face"],
            stored["size_m"] and tuple(stored["size_m"]),
            stored["photo_id"],
            tuple(stored["photo_size"]),
            Outline(outline["source"], tuple(map(tuple, outline["corners"])), tuple(map(tuple, outline["silhouette"]))),
            stored["features_id"],
        )

    def to_json(self) -> dict[str, Any]:
        return {**{name: getattr(self, name) for name in self.__dataclass_fields__}, "outline": vars(self.outline)}

    def with_outline(self, outline: Outline) -> "Face":
        return Face.of(self.names, self.size_m, self.photo_id, self.photo_size, outline)

    @property
    def names(self) -> tuple[str, str]:
        return self.object, self.face

    @property
    def photo_file(self) -> str:
        return f"{self.photo_id}.photo"

    @property
    def features_file(self) -> str:
        return f"{self.features_id}.features"

    @property
    def outlined_size_m(self) -> tuple[float, float] | None:
        """The size, if it is known to be that of the outline."""
        return None if self.outline.provisional else self.size_m

    @cached_property
    def photo_from_face(self) -> Floats:
        """Face coordinates to pixels of the supplied photo."""
        return image_from_face(*self.photo_size) @ quad_from_face(np.array(self.outline.corners))

    def rectify(self, photo: Array) -> Array:
        """The print, from the stored BGRA photo: the outline seen head-on, with no alpha outside the silhouette."""
        stored_from_face = image_from_face(*photo.shape[1::-1]) @ quad_from_face(np.array(self.outline.corners))
        width, height = sides_of(project(stored_from_face, UNIT_SQUARE))
        if self.outline.source in ("background", "learned"):
            aspect = np.divide(*self.outlined_size_m or (width, height))
            size = (round(np.sqrt(width * height * aspect)), round(np.sqrt(width * height / aspect)))
            homography, flags = stored_from_face @ face_from_image(*size), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            photo = cv2.warpPerspective(photo, homography, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        scale = min(np.sqrt(PRINT_PX / (width * height)) * self.zoom, 1)
        bgra = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if self.outline.silhouette:
            print_from_shares = image_from_face(*bgra.shape[1::-1]) @ np.linalg.inv(
                quad_from_face(np.array(self.outline.corners))
            )
            polygon = project(print_from_shares, np.array(self.outline.silhouette)).round().astype(np.int32)
            bgra[cv2.fillConvexPoly(np.zeros(bgra.shape[:2], np.uint8), polygon, 1) == 0, 3] = 0
        return bgra

    @property
    def zoom(self) -> float:
        return UNCROPPED_ZOOM if self.loosely_cropped else 1.0

    @property
    def loosely_cropped(self) -> bool:
        """Whether the face may be just a part of its outline. A photo in a camera's exact shape was seldom cropped."""
        short, long = sorted(self.photo_size)
        from_camera = short >= 480 and any(abs(long / short - shape) < 0.002 for shape in CAMERA_SHAPES)
        return self.outline.source == "unknown" or (self.outline.source == "cropped" and from_camera)

    def describe(self, photo: Array) -> bytes:
        """The content of `features_file`."""
        bgra = self.rectify(photo)
        features = print_features(bgra, self.zoom)
        vectors = np.rint(255 * features.vectors).clip(-127, 127).astype(np.int8)
        sketch, grid = sketch_of(bgra)
        axes = features.axes.astype(np.float16)
        return safetensors.numpy.save({"axes": axes, "vectors": vectors, "sketch": sketch, "grid": grid})


def encode_photo(bgra: Array) -> bytes:
    """The content of `photo_file`: PNG where alpha matters, else a JPEG that loses next to nothing."""
    if bgra[..., 3].min() < 255:
        return cv2.imencode(".png", bgra)[1].tobytes()
    return cv2.imencode(".jpg", bgra[..., :3], (cv2.IMWRITE_JPEG_QUALITY, 97))[1].tobytes()


def decode_photo(data: bytes) -> Array:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    assert image is not None  # the store has checked the bytes
    return cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
