"""Images, folders, videos and bags as one stream of named frames."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import cv2

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.bags import Bag, Topics
from canoseg_ros.frames.camera import Camera
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.images import check_size, entries_in, images_in, is_image, read_depth, read_image
from canoseg_ros.frames.messages import camera_from_info, frame_from_messages, is_rectified

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm"}
BAG_SUFFIXES = {".db3", ".mcap"}
STILLS_RATE_HZ = 5.0

Pending = tuple[str, Callable[[], Frame]]  # a frame's name, and the call that decodes it


class Inputs:
    """The frames of some inputs, read one at a time. It can be iterated more than once.

    An image's frame is named after its file, and the nth frame of `clip.mp4` or of a bag `clip` is `clip_00000n`.
    `camera` is a calibration file and `depth` a folder of PNGs; both take the place of what a bag holds.
    """

    def __init__(
        self,
        paths: Iterable[Path | str],
        camera: Path | str | None = None,
        depth: Path | str | None = None,
        topics: Topics | None = None,
    ) -> None:
        self._camera_path = camera
        self._camera = None if camera is None else Camera.read(camera)
        self._depth = None if depth is None else Path(depth)
        self._depth_files = {} if self._depth is None else {path.stem: path for path in images_in(self._depth)}
        topics = topics or Topics()
        topics = replace(topics, camera_info="") if camera else topics
        topics = replace(topics, depth="") if depth else topics
        self._parts = [part for path in paths for part in _open(Path(path), topics)]
        self._names = Counter(_name(part) for part in self._parts)
        self.count = sum(1 if isinstance(part, Path) else part.count for part in self._parts)  # a video's is a guess
        self.rate_hz = next((p.rate_hz for p in self._parts if not isinstance(p, Path) and p.rate_hz), STILLS_RATE_HZ)

    def __iter__(self) -> Iterator[tuple[str, Frame]]:
        return ((name, load()) for name, load in self.pending())

    def pending(self) -> Iterator[Pending]:
        """The frames before they are decoded, so that a caller can go on after one that cannot be."""
        for part in self._parts:
            path = part if isinstance(part, Path) else part.path
            name = _name(part) if self._names[_name(part)] == 1 else str(path)
            if isinstance(part, Path):
                yield name, partial(self._still, part)
                continue
            for number, item in enumerate(part):
                suffix = f"_{number:06d}"
                yield name + suffix, partial(self._recorded, part, number, _name(part) + suffix, item)

    def _still(self, path: Path) -> Frame:
        bgr = read_image(path)
        try:
            return self._completed(Frame(bgr), path.stem)
        except CanosegError as error:
            raise CanosegError(f"{path}: {error}") from error

    def _recorded(self, part: "Video | Bag", number: int, stem: str, item: Any) -> Frame:
        try:
            if isinstance(part, Video):
                return self._completed(Frame(item, stamp_s=number / (part.rate_hz or STILLS_RATE_HZ)), stem)
            image, info, depth = item
            camera = info and camera_from_info(info, is_rectified(part.image_topic))
            return self._completed(frame_from_messages(image, camera, depth), stem)
        except CanosegError as error:
            raise CanosegError(f"{part.path}, frame {number}: {error}") from error

    def _completed(self, frame: Frame, stem: str) -> Frame:
        if self._camera:
            frame = _with(frame, self._camera_path, camera=self._camera)
        if self._depth:
            if stem not in self._depth_files:
                raise CanosegError(f"{self._depth} has no {stem}.png")
            frame = _with(frame, self._depth_files[stem], depth_m=read_depth(self._depth_files[stem]))
        return frame


def _with(frame: Frame, origin: Path | str | None, **part: Camera | Floats) -> Frame:
    try:
        return replace(frame, **part)  # type: ignore[arg-type]
    except CanosegError as error:
        raise CanosegError(f"{origin} does not fit: {error}") from error


class Video:
    """A video file's pictures."""

    def __init__(self, path: Path) -> None:
        self.path = path
        capture = self._open()
        self.count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        self.rate_hz = max(capture.get(cv2.CAP_PROP_FPS), 0.0)

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)
        try:
            if not capture.isOpened():
                raise CanosegError("cannot read the video: it is damaged, or OpenCV lacks its codec")
            check_size(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
        except CanosegError as error:
            raise CanosegError(f"{self.path}: {error}") from error
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        return capture

    def __iter__(self) -> Iterator[Image]:
        capture = self._open()
        for number in count():
            found, bgr = capture.read()
            if not found and not number:
                raise CanosegError(f"{self.path}: no frame of the video can be decoded")
            if not found:
                return
            yield bgr


def _name(part: Path | Video | Bag) -> str:
    if isinstance(part, Path):
        return part.name
    return part.path.resolve().name if part.path.is_dir() else part.path.stem


def _open(path: Path, topics: Topics) -> list[Path | Video | Bag]:
    if not path.exists():
        raise CanosegError(f"{path}: no such file or folder")
    if path.is_dir():
        recordings = [entry for entry in entries_in(path) if BAG_SUFFIXES & set(entry.suffixes)]
        if recordings and (path / "metadata.yaml").exists():
            return [Bag(path, topics)]
        if images := images_in(path):
            return list(images)
        if recordings:
            return [Bag(entry, topics) for entry in recordings]
        raise CanosegError(f"{path} holds no images and is not a ROS bag")
    if is_image(path):
        return [path]
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return [Video(path)]
    if path.suffix.lower() in BAG_SUFFIXES:
        return [Bag(path, topics)]
    raise CanosegError(f"{path} is not an image, a video ({' '.join(sorted(VIDEO_SUFFIXES))}) or a ROS 2 bag")
