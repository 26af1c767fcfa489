"""The content of `sensor_msgs` as arrays and cameras, for live messages and those from a bag alike.

cv_bridge is not used: its usual builds are for NumPy 1 and crash under NumPy 2.
"""

import io
import struct
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from canoseg_ros.arrays import Array, Floats, Image
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.camera import Camera
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.images import check_size, eight_bit, opened

PAIRING_S = 0.02  # colour and depth further apart than this show different moments
ALIGN_DEPTH = "align depth to colour (on a RealSense, align_depth.enable:=true, then use aligned_depth_to_color)"

_LAYOUTS = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    # ROS names a mosaic by its first two rows, OpenCV by the second row from its second pixel.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
# Encoding -> element type, channels, and the conversion to BGR.
COLOUR: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}{8 * size}": (f"u{size}", *layout) for name, layout in _LAYOUTS.items() for size in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    **{f"8UC{_LAYOUTS[name][0]}": ("u1", *_LAYOUTS[name]) for name in ("mono", "bgr", "bgra")},
}
# Encoding -> element type and metres per unit (REP 118). Older drivers call 16UC1 mono16.
DEPTH = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}


def stamp_s(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


def encoding_of(message: Any) -> str:
    """The encoding of an Image, or the one that a CompressedImage had before it was compressed."""
    return str(message.format.partition(";")[0].strip() if hasattr(message, "format") else message.encoding)


def is_rectified(topic: str) -> bool:
    """Whether the topic has the name that image_proc and camera drivers give to images without lens distortion."""
    return "image_rect" in topic or "/rect/" in topic


def info_topic_for(image_topic: str) -> str:
    """Where image_transport's convention puts the CameraInfo of an image topic."""
    folder, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{folder}{slash}camera_info"


def bgr_from_message(message: Any) -> Image:
    """The picture in an Image or a CompressedImage. It may share the message's memory."""
    encoding = encoding_of(message)
    if hasattr(message, "format"):
        pixels = _decode(message.data)
        # The first word is the camera's order. What was stored is BGR unless the last word says otherwise.
        order = "rgb" if "compressed rgb" in message.format else "bgr"
        if pixels.ndim == 3:
            encoding = order + ("a8" if pixels.shape[2] == 4 else "8")
        elif not (encoding.startswith("bayer") and encoding in COLOUR):
            encoding = "mono8"
    elif encoding in COLOUR:
        pixels = _pixels(message, *COLOUR[encoding][:2])
    elif encoding in DEPTH:
        raise CanosegError(f"encoding {encoding} is depth, and a colour or grey image is needed here")
    else:
        raise CanosegError(f"encoding {encoding!r} is not supported; use one of {', '.join(COLOUR)}")
    pixels, conversion = eight_bit(pixels), COLOUR[encoding][2]
    try:
        return np.ascontiguousarray(pixels) if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise CanosegError(f"a {pixels.shape[1]}×{pixels.shape[0]} image cannot be {encoding}") from error


def depth_from_message(message: Any) -> Floats:
    """The float32 metres in an Image or a CompressedImage, with 0 for no reading."""
    encoding = encoding_of(message)
    if encoding not in DEPTH:
        raise CanosegError(f"depth has the encoding {encoding!r}; it must be 16UC1 (millimetres) or 32FC1 (metres)")
    element, unit_m = DEPTH[encoding]
    values = _decode_depth(message) if hasattr(message, "format") else _pixels(message, element, 1)[..., 0]
    depth_m = values.astype(np.float32)
    if element == "f4":
        depth_m[~((depth_m > 0) & (depth_m < np.inf))] = 0
    else:
        depth_m *= np.float32(unit_m)
    return depth_m


def _pixels(message: Any, element: str, channels: int) -> Array:
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    kind = np.dtype((">" if message.is_bigendian else "<") + element)
    row = width * channels * kind.itemsize
    if step < row or len(message.data) != step * height:
        raise CanosegError(
            f"a {width}×{height} {message.encoding} image needs a step of at least {row} and step × height bytes, "
            f"but has a step of {step} and {len(message.data)} bytes"
        )
    rows = np.frombuffer(message.data, np.uint8).reshape(height, step)[:, :row]
    return np.ascontiguousarray(rows).view(kind).astype(element, copy=False).reshape(height, width, channels)


def _decode(data: Any) -> Array:
    with opened(io.BytesIO(data)):
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise CanosegError("the compressed image is damaged")
    return pixels


def _decode_depth(message: Any) -> Array:
    if "rvl" in message.format:
        raise CanosegError("RVL-compressed depth is not supported; set the publisher's compressedDepth format to png")
    header = 12 if "compressedDepth" in message.format else 0
    values = _decode(memoryview(message.data)[header:])
    inverse = encoding_of(message) == "32FC1"
    if values.dtype != np.uint16 or values.ndim != 2 or (inverse and not header):
        raise CanosegError(f"{message.format!r} does not keep depth; use the compressedDepth topic")
    if not inverse:
        return values
    scale, offset = struct.unpack_from("<ff", message.data, 4)
    with np.errstate(all="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), 0)


def camera_from_info(info: Any, rectified: bool) -> Camera | None:
    """The camera of the images that come with a CameraInfo (REP 104), or None if it is uncalibrated."""
    if info.k[0] == 0:
        return None
    matrix = np.array(info.p, float).reshape(3, 4)[:, :3] if rectified else np.array(info.k, float).reshape(3, 3)
    roi, bin_x, bin_y = info.roi, info.binning_x or 1, info.binning_y or 1
    matrix[:2, 2] -= roi.x_offset, roi.y_offset
    matrix[:2] /= [[bin_x], [bin_y]]
    size = (roi.width or info.width) // bin_x, (roi.height or info.height) // bin_y
    lens = ((), "plumb_bob") if rectified else (tuple(info.d), info.distortion_model or "plumb_bob")
    return _camera(*size, tuple(matrix.flat), *lens)


@lru_cache(maxsize=2)  # a Camera keeps its undistortion maps, which are slow to make
def _camera(width: int, height: int, matrix: tuple[float, ...], distortion: tuple[float, ...], model: str) -> Camera:
    return Camera(width, height, np.reshape(matrix, (3, 3)), np.array(distortion, float), model)


def check_aligned(image: Any, depth: Any) -> None:
    """Depth of the right size may still be from the other lens, which only its frame tells."""
    colour_frame, depth_frame = image.header.frame_id.lstrip("/"), depth.header.frame_id.lstrip("/")
    if colour_frame and depth_frame and colour_frame != depth_frame:
        raise CanosegError(f"depth is in the frame {depth_frame!r}, but colour in {colour_frame!r}; {ALIGN_DEPTH}")


def frame_from_messages(image: Any, camera: Camera | None = None, depth: Any = None) -> Frame:
    """One frame from a colour message and, if there is one, the depth message of the same moment."""
    if depth is None:
        return Frame(bgr_from_message(image), camera, None, stamp_s(image))
    check_aligned(image, depth)
    return Frame(bgr_from_message(image), camera, depth_from_message(depth), stamp_s(image))
