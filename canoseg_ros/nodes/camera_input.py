"""A camera's topics in, frames out."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.messages import camera_from_info, frame_from_messages, info_topic_for, is_rectified, stamp_s
from canoseg_ros.nodes.base import FrameNode
from canoseg_ros.nodes.health import BRIEFLY_S, WARN
from canoseg_ros.nodes.settings import GeometrySettings, ImageSettings
from canoseg_ros.nodes.subscriptions import SILENCE_S, Following

SMALLEST_SIDE = 32
PAIRING_QUEUE = 10
INFO_WAIT_S = 0.1


@dataclass(frozen=True)
class Capture:
    """One moment's messages, not yet converted: most are dropped when the camera is faster than the node."""

    image: Any
    depth: Any
    received: Any  # by the node's clock

    @property
    def header(self) -> Any:
        return self.image.header


class CameraInput:
    """Submits a Capture to the node for each image. It reads the node's ImageSettings, and none but those."""

    def __init__(self, node: FrameNode) -> None:
        self._node = node
        self._image = Following(node, "the camera", (Image, CompressedImage), self._on_image)
        self._arrived = threading.Condition()
        self._latest: Capture | None = None
        node.every_tick(self._follow)

    def frame(self, capture: Capture) -> Frame:
        """Convert a capture, or raise a CanosegError that names the topic and the cause."""
        return self._convert(capture, None, False)

    def next_capture(self, timeout_s: float = 5.0) -> Capture:
        """Wait for a capture that arrives after this call. Not for the executor's thread."""
        with self._arrived:
            before = self._latest
            if self._arrived.wait_for(lambda: self._latest is not before, timeout_s) and self._latest:
                return self._latest
        cause = f"no frame came from {self._image.topic}" if self._node.active else "the node is not active"
        raise CanosegError(f"there is no live frame: {cause}")

    def on_capture(self, image: Any, depth: Any = None) -> None:
        with self._arrived:
            self._latest = Capture(image, depth, self._node.get_clock().now().to_msg())
            self._arrived.notify_all()
        self._node.submit(self._latest)

    def _on_image(self, image: Any) -> None:
        self.on_capture(image)

    def _follow(self) -> None:
        settings = self._node.settings[ImageSettings]
        self._image.follow(self._resolve(settings.image), settings.reliability)

    def _resolve(self, topic: str) -> str:
        """A topic's full name, or an empty one while the node should not listen."""
        if not (topic and self._node.active):
            return ""
        try:
            return str(self._node.resolve_topic_name(topic))
        except RuntimeError as error:
            raise CanosegError(f"{topic!r} is not a valid topic name") from error

    def _convert(self, capture: Capture, info: Any, rectified: bool) -> Frame:
        topic = self._image.topic
        try:
            frame = frame_from_messages(capture.image, info and camera_from_info(info, rectified), capture.depth)
        except CanosegError as error:
            raise CanosegError(f"a frame from {topic} was refused: {error}") from error
        height, width = frame.shape
        if min(height, width) < SMALLEST_SIDE:
            raise CanosegError(f"a frame from {topic} was refused: {width}×{height} is too small to show anything")
        if frame.bgr[::8, ::8].max() < 8:
            self._node.health.report("dark", WARN, f"a frame from {topic} is black; check cap and exposure", BRIEFLY_S)
        return frame


class CalibratedInput(CameraInput):
    """Adds CameraInfo and depth, as the node's GeometrySettings say."""

    def __init__(self, node: FrameNode) -> None:
        super().__init__(node)
        self._info = Following(
            node, "CameraInfo, without which there are no poses", (CameraInfo,), self._on_info, False
        )
        self._depth = Following(node, "depth", (Image, CompressedImage), lambda depth: self._pair(1, depth))
        self._infos: deque[Any] = deque(maxlen=PAIRING_QUEUE)
        self._one_info_each = False
        self._filters: list[Any] = []
        self._stamps_s = [0.0, 0.0]
        self._pairing_s = 0.0
        self._unpaired_since_s: float | None = None

    @property
    def rectified(self) -> bool:
        lens = self._node.settings[GeometrySettings].lens
        return is_rectified(self._image.topic) if lens == "auto" else lens == "rectified"

    def frame(self, capture: Capture) -> Frame:
        return self.frame_and_info(capture)[0]

    def frame_and_info(self, capture: Capture) -> tuple[Frame, Any]:
        """Also gives the CameraInfo that was used, or None."""

        def its_own() -> Any:
            return next((info for info in self._infos if info.header.stamp == capture.header.stamp), None)

        with self._arrived:
            # Where each image has a CameraInfo, it may be just behind. Otherwise the last one stands.
            due = self._info.has_publisher and (self._one_info_each or not self._infos)
            info = self._arrived.wait_for(its_own, INFO_WAIT_S if due else 0)
            self._one_info_each = info is not None
            info = info or (self._infos[-1] if self._infos else None)
        problem = f"{self._info.topic} is uncalibrated, so there are no poses" if info and info.k[0] == 0 else ""
        self._node.health.report("calibration", WARN, problem)
        return self._convert(capture, info, self.rectified), info

    def on_capture(self, image: Any, depth: Any = None) -> None:
        self._unpaired_since_s = None
        super().on_capture(image, depth)

    def _on_image(self, image: Any) -> None:
        if self._depth_topic():
            self._unpaired_since_s = self._unpaired_since_s or time.monotonic()
            self._pair(0, image)
        else:
            self.on_capture(image)

    def _on_info(self, info: Any) -> None:
        with self._arrived:
            self._infos.append(info)
            self._arrived.notify_all()

    def _pair(self, which: int, message: Any) -> None:
        # After time goes back, the synchroniser would drop each new message as its oldest.
        if stamp_s(message) < self._stamps_s[which]:
            self._start_pairing()
        self._stamps_s[which] = stamp_s(message)
        if self._filters:
            self._filters[which].signalMessage(message)

    def _start_pairing(self) -> None:
        try:
            from message_filters import ApproximateTimeSynchronizer, SimpleFilter
        except ImportError as error:
            raise CanosegError("depth needs the ROS package message_filters, which is not installed") from error
        self._filters, self._stamps_s = [SimpleFilter(), SimpleFilter()], [0.0, 0.0]
        self._pairing_s = self._node.settings[GeometrySettings].pairing_s
        ApproximateTimeSynchronizer(self._filters, PAIRING_QUEUE, self._pairing_s).registerCallback(self.on_capture)

    def _remapped(self, name: str) -> str:
        full = self._resolve(name)
        return full if full != self._node.resolve_topic_name(name, only_expand=True) else ""

    def _depth_topic(self) -> str:
        return self._resolve(self._node.settings[GeometrySettings].depth) or self._remapped("depth")

    def _follow(self) -> None:
        super()._follow()
        settings, reliability = self._node.settings[GeometrySettings], self._node.settings[ImageSettings].reliability
        beside = self._image.topic and info_topic_for(self._image.topic)
        info_topic = self._resolve(settings.camera_info) or self._remapped("camera_info") or beside
        if info_topic != self._info.topic:
            with self._arrived:
                self._infos.clear()
        self._info.follow(info_topic, reliability)
        depth_topic = self._depth_topic()
        if depth_topic and self._pairing_s != settings.pairing_s:
            self._start_pairing()
        self._depth.follow(depth_topic, reliability)

        now, problem = time.monotonic(), ""
        both_heard = all(now - (source.heard_s or 0) < SILENCE_S for source in (self._image, self._depth))
        if both_heard and now - (self._unpaired_since_s or now) > SILENCE_S:
            problem = (
                f"{self._image.topic} and {depth_topic} have no stamps within {settings.pairing_s:g} s of each other; "
                "synchronise them (on a RealSense, enable_sync:=true), or raise pairing_s"
            )
        self._node.health.report("pairing", WARN, problem)
