"""The parameters that only nodes have."""

from dataclasses import dataclass

from canoseg_ros.frames.messages import PAIRING_S
from canoseg_ros.settings import Settings, setting


@dataclass(frozen=True)
class NodeSettings(Settings):
    """What every node has."""

    autostart: bool = setting(True, "Configure and activate at start, without a lifecycle manager.")
    max_rate_hz: float = setting(0.0, "Most frames served per second; 0 is no limit.", (0.0, 1000.0))


@dataclass(frozen=True)
class ImageSettings(Settings):
    """Where frames come from."""

    image: str = setting("image", "The colour topic: an Image or a CompressedImage.")
    reliability: str = setting(
        "auto", "Of the camera subscriptions; auto follows the publisher.", choices=("auto", "reliable", "best_effort")
    )


@dataclass(frozen=True)
class GeometrySettings(Settings):
    """Where calibration and depth come from."""

    camera_info: str = setting("", "The CameraInfo topic; empty is camera_info beside the colour topic.")
    depth: str = setting("", "The topic of depth aligned to colour, raw or compressedDepth; empty is no depth.")
    lens: str = setting(
        "auto",
        "Whether images still have lens distortion; auto takes a topic named image_rect* as rectified.",
        choices=("auto", "raw", "rectified"),
    )
    pairing_s: float = setting(PAIRING_S, "Largest gap between the stamps of colour and its depth.", (0.001, 1.0))


@dataclass(frozen=True)
class CatalogSettings(Settings):
    """What the registration node looks for."""

    catalog: str = setting("", "The catalog's folder. The node follows changes to it.")
    expected: tuple[str, ...] = setting((), "Look only for these objects; empty is all.")


@dataclass(frozen=True)
class OutputSettings(Settings):
    """The segmentation node's optional outputs, and its way to the catalog."""

    catalog: str = setting("", "The catalog's folder on this host; empty is the registration node's path.")
    publish_tf: bool = setting(False, "Send each face's pose to /tf. Needs tf2_msgs.")
    publish_detections: bool = setting(False, "Publish detections, one per box. Needs vision_msgs.")
