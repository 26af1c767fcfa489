"""ROS 2 bags in: colour images with the depth and CameraInfo of the same moment."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.messages import ALIGN_DEPTH, PAIRING_S, encoding_of, info_topic_for, stamp_s

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
WINDOW_NS = 500_000_000  # how much earlier or later than its image a partner may have been recorded


@dataclass(frozen=True)
class Topics:
    """What to read from a bag. None finds the topic, and an empty name goes without."""

    image: str | None = None
    camera_info: str | None = None
    depth: str | None = None


class Bag:
    """One camera's messages in an MCAP or SQLite bag: the bag's folder, or one of its files."""

    def __init__(self, path: Path, topics: Topics) -> None:
        self.path = path
        with self._open() as reader:
            recorded = {name: topic for name, topic in reader.topics.items() if topic.msgcount}
            first = {name: _first(reader, topic) for name, topic in recorded.items() if topic.msgtype in IMAGE_TYPES}
            depths = [name for name, message in first.items() if encoding_of(message) in ("16UC1", "32FC1")]
            colours = [name for name in first if name not in depths]
            infos = [name for name, topic in recorded.items() if topic.msgtype == INFO_TYPE]

            self.image_topic = _choose("--image-topic", topics.image, colours, colours)
            if not self.image_topic:
                raise CanosegError(f"it has no colour images, only {', '.join(recorded) or 'empty topics'}")
            frame_id = first[self.image_topic].header.frame_id
            likely = [name for name in infos if name == info_topic_for(self.image_topic)] or [
                name for name in infos if _first(reader, recorded[name]).header.frame_id == frame_id
            ]
            self.info_topic = _choose("--camera-info-topic", topics.camera_info, likely, infos)
            aligned = [name for name in depths if first[name].header.frame_id == frame_id]
            if topics.depth is None and depths and not aligned:
                raise CanosegError(
                    f"{depths[0]} is not in the colour image's frame; {ALIGN_DEPTH}, or pass --depth-topic ''"
                )
            self.depth_topic = _choose("--depth-topic", topics.depth, aligned, list(first))
            self.count: int = recorded[self.image_topic].msgcount
            self.rate_hz: float = (self.count - 1) / max(reader.duration * 1e-9, 1e-3)

    @contextmanager
    def _open(self) -> Iterator[AnyReader]:
        try:
            # Bags from before Iron do not describe their types.
            with AnyReader([self.path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
                yield reader
        except CanosegError as error:
            raise CanosegError(f"{self.path}: {error}") from error
        except Exception as error:  # rosbags passes on the errors of SQLite, zstd, lz4 and struct
            raise CanosegError(f"{self.path}: cannot read the bag ({error})") from error

    def __iter__(self) -> Iterator[tuple[Any, Any, Any]]:
        """Each image with its CameraInfo and depth, or None for those. Only a second of messages is held."""
        held: dict[str, deque[tuple[int, Any]]] = {
            name: deque() for name in (self.image_topic, self.info_topic, self.depth_topic)
        }
        images = held[self.image_topic]

        def oldest() -> tuple[Any, Any, Any]:
            image = images.popleft()[1]
            info, depth = (_nearest(image, held[name]) for name in (self.info_topic, self.depth_topic))
            return image, info, depth if depth and abs(stamp_s(depth) - stamp_s(image)) <= PAIRING_S else None

        with self._open() as reader:
            for connection, now_ns, raw in reader.messages([c for c in reader.connections if c.topic in held]):
                while images and images[0][0] < now_ns - WINDOW_NS:
                    yield oldest()
                queue = held[connection.topic]
                queue.append((now_ns, reader.deserialize(raw, connection.msgtype)))
                while queue[0][0] < now_ns - 2 * WINDOW_NS:
                    queue.popleft()
            while images:
                yield oldest()


def _first(reader: AnyReader, topic: Any) -> Any:
    connection, _, raw = next(iter(reader.messages(topic.connections)))
    return reader.deserialize(raw, connection.msgtype)


def _nearest(image: Any, held: deque[tuple[int, Any]]) -> Any:
    return min((message for _, message in held), key=lambda other: abs(stamp_s(other) - stamp_s(image)), default=None)


def _choose(flag: str, given: str | None, likely: list[str], possible: list[str]) -> str:
    if given is not None:
        found = [name for name in possible if name.lstrip("/") == given.lstrip("/")]
        if given and not found:
            raise CanosegError(f"{flag} is {given}, but the bag has {', '.join(possible) or 'no topic of that kind'}")
        return found[0] if found else ""
    likely = [name for name in likely if name.rpartition("/")[0] not in likely]  # a compressed copy is no rival
    if len(likely) > 1:
        raise CanosegError(f"choose one of {', '.join(likely)} with {flag}")
    return likely[0] if likely else ""
