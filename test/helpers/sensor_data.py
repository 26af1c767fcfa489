"""Sensor messages as drivers fill them, in the classes that `rosbags` gives. No ROS is needed."""

import struct

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
TYPES = {
    name.rpartition("/")[2]: kind for name, kind in STORE.types.items() if name.startswith(("sensor", "std_", "bu"))
}


def header(stamp_s=1.0, frame_id="optical"):
    return TYPES["Header"](TYPES["Time"](*divmod(round(stamp_s * 1e9), 10**9)), frame_id)


def image(pixels, encoding, padding=0, big_endian=False, **where):
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(rows.view(np.uint8).reshape(len(rows), -1), ((0, 0), (0, padding)), constant_values=77)
    return TYPES["Image"](header(**where), *pixels.shape[:2], encoding, int(big_endian), rows.shape[1], rows.ravel())


def compressed(pixels, text, suffix=".png", before=b"", **where):
    data = before + cv2.imencode(suffix, pixels)[1].tobytes()
    return TYPES["CompressedImage"](header(**where), text, np.frombuffer(data, np.uint8))


def compressed_depth(depth, **where):
    """As compressed_depth_image_transport does it, with its default range and quantisation."""
    if depth.dtype == np.uint16:
        return compressed(depth, "16UC1; compressedDepth png", before=bytes(12), **where)
    scale = 100.0 * 101.0
    offset = 1 - scale / 10
    inverse = np.where(depth > 0, scale / np.maximum(depth, 1e-6) + offset, 0).round().astype(np.uint16)
    return compressed(inverse, "32FC1; compressedDepth png", before=struct.pack("<iff", 0, scale, offset), **where)


def camera_info(size, k, d=(), p=None, model="plumb_bob", binning=(0, 0), roi=(0, 0, 0, 0), **where):
    """`roi` is x, y, width, height."""
    k = np.array(k, float).reshape(3, 3)
    p = (k if p is None else np.array(p, float).reshape(3, 3)) @ np.eye(3, 4)
    region = TYPES["RegionOfInterest"](roi[0], roi[1], roi[3], roi[2], False)
    matrices = np.array(d, float), k.ravel(), np.eye(3).ravel(), p.ravel()
    return TYPES["CameraInfo"](header(**where), size[1], size[0], model, *matrices, *binning, region)


def write_bag(folder, records, storage="MCAP"):
    """`records` are the time of recording in seconds, the topic and the message."""
    with Writer(folder, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        connections = {}
        for at_s, topic, message in sorted(records, key=lambda record: record[0]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=STORE)
            writer.write(connections[topic], round(at_s * 1e9), STORE.serialize_cdr(message, message.__msgtype__))
    return folder
