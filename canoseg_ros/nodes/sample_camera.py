"""A camera that plays the generated sample."""

from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from canoseg_ros.frames.camera import Camera
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.sources import Inputs
from canoseg_ros.nodes.base import FrameNode
from canoseg_ros.nodes.conversions import image_message
from canoseg_ros.nodes.settings import NodeSettings
from canoseg_ros.settings import Settings, setting

OPTICAL_FRAME = "camera_color_optical_frame"  # the RViz configuration's fixed frame, and a RealSense's


def info_message(camera: Camera, header: Header) -> CameraInfo:
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model=camera.model,
        d=camera.distortion.tolist(),
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([camera.matrix, np.zeros(3)]).ravel(),
    )


def sample_frames(sample: Path) -> list[Frame]:
    return [frame for _, frame in Inputs([sample / "frames"], sample / "camera.yaml", sample / "depth")]


class CameraPublisher:
    """Publishes frames as a driver does, on `image_raw`, `camera_info` and `depth` under a prefix."""

    def __init__(self, node: Node, prefix: str, qos: Any = 2) -> None:
        self.node = node
        self.image = node.create_publisher(Image, f"{prefix}/image_raw", qos)
        self.info = node.create_publisher(CameraInfo, f"{prefix}/camera_info", qos)
        self.depth = node.create_publisher(Image, f"{prefix}/depth", qos)

    def header(self) -> Header:
        return Header(stamp=self.node.get_clock().now().to_msg(), frame_id=OPTICAL_FRAME)

    def publish(self, frame: Frame, header: Header | None = None) -> Header:
        header = header or self.header()
        if frame.camera:
            self.info.publish(info_message(frame.camera, header))
        if frame.depth_m is not None and self.depth.get_subscription_count():
            self.depth.publish(image_message(np.rint(frame.depth_m * 1000).astype(np.uint16), "16UC1", header))
        self.image.publish(image_message(frame.bgr, "bgr8", header))
        return header


@dataclass(frozen=True)
class SampleSettings(Settings):
    sample: str = setting("", "The folder that make_sample wrote.")
    rate_hz: float = setting(5.0, "Frames per second.", (0.01, 1000.0))


class SampleCameraNode(FrameNode):
    DEFAULTS = (NodeSettings(), SampleSettings())
    FIXED = ("autostart", "sample", "rate_hz")

    def __init__(self, **options: Any) -> None:
        super().__init__("sample_camera", **options)
        self._camera = CameraPublisher(self, "sample")
        self._frames: Any = None
        self.create_timer(1 / self.settings[SampleSettings].rate_hz, self._publish, clock=self._steady)

    def load(self) -> None:
        self._frames = cycle(sample_frames(Path(self.settings[SampleSettings].sample)))

    def _publish(self) -> None:
        if self.active and self.loaded:
            self._camera.publish(next(self._frames))
