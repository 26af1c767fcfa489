"""The `segmentation` node: masks, poses and grasps for each registered frame."""

from collections import OrderedDict
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import PoseArray
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.messages import camera_from_info, frame_from_messages
from canoseg_ros.frames.overlay import draw_planes
from canoseg_ros.msg import PlaneArray, RegisteredFrame
from canoseg_ros.nodes import views
from canoseg_ros.nodes.base import FrameNode
from canoseg_ros.nodes.conversions import image_message, plane_message, registration_from
from canoseg_ros.nodes.health import BRIEFLY_S, ERROR, WARN
from canoseg_ros.nodes.requests import DetectService
from canoseg_ros.nodes.settings import NodeSettings, OutputSettings
from canoseg_ros.nodes.subscriptions import Following
from canoseg_ros.results import Plane
from canoseg_ros.settings import SegmentationSettings

if TYPE_CHECKING:
    from canoseg_ros.picking import Segmenter

REVISIONS_KEPT = 3
# Parameter -> the package, type and topic of the output that it switches.
OPTIONAL = {
    "publish_tf": ("tf2_msgs", "TFMessage", "/tf"),
    "publish_detections": ("vision_msgs", "Detection3DArray", "detections"),
}


class SegmentationNode(FrameNode):
    DEFAULTS = (SegmentationSettings(), OutputSettings(), NodeSettings())

    def __init__(self, **options: Any) -> None:
        super().__init__("segmentation", **options)
        self._planes = self.output(PlaneArray, "planes")
        self._grasps = self.output(PoseArray, "grasps")
        self._markers = self.output(MarkerArray, "markers")
        self._labels = self.output(Image, "labels", depth=1)
        self._overlay = self.output(Image, "overlay", depth=1)
        self._optional: dict[str, Publisher] = {}
        self._frame_names = views.FrameNames(self.get_namespace())
        self._detect = DetectService(self)
        self._input = Following(self, "registered frames", (RegisteredFrame,), self.submit)
        self._catalogs: OrderedDict[str, Catalog] = OrderedDict()
        self._segmenter: Segmenter | None = None
        self.every_tick(self._connect)

    def load(self) -> None:
        # torch takes seconds to import, in which the node should already answer.
        import_module("canoseg_ros.picking")

        from canoseg_ros.devices import torch_device

        self.health.values["device"] = str(torch_device(self.settings[SegmentationSettings].device))

    def unload(self) -> None:
        self._segmenter = None
        self._catalogs.clear()

    def process(self, registered: Any) -> None:
        from canoseg_ros.picking import Segmenter

        camera = next((camera_from_info(info, registered.rectified) for info in registered.camera_info), None)
        frame = frame_from_messages(registered.image, camera, *registered.depth)
        catalog, settings = self._catalog_of(registered), self.settings[SegmentationSettings]
        segmenter = self._segmenter = self._segmenter or Segmenter(catalog, settings)
        segmenter.catalog, segmenter.settings = catalog, settings
        planes = segmenter.segment(frame, [registration_from(message) for message in registered.registrations])
        self._detect.offer(self._publish(planes, frame, registered.header), registered.received, catalog)
        self._publish_views(planes, frame, registered.header)
        if warning := next((plane.warning for plane in planes if plane.warning), ""):
            self.health.report("planes", WARN, warning, BRIEFLY_S)

    def _catalog_of(self, registered: Any) -> Catalog:
        """The revision that the frame was registered with: with another, a homography could be of another photo."""
        if registered.revision not in self._catalogs:
            catalog = Catalog.open(Path(self.settings[OutputSettings].catalog or registered.catalog).expanduser())
            self._catalogs.setdefault(catalog.revision, catalog)
            if len(self._catalogs) > REVISIONS_KEPT:
                self._catalogs.popitem(last=False)
            if catalog.revision != registered.revision:
                raise CanosegError(
                    f"catalog {catalog.folder} is not the revision that the registration node uses; "
                    "if this lasts, give both nodes the same folder"
                )
        return self._catalogs[registered.revision]

    def _publish(self, planes: list[Plane], frame: Frame, header: Any) -> Any:
        # TF goes first, so that a planner can look a face up as soon as it hears of it.
        tf, names = self._switched_on("publish_tf"), {}
        if tf and header.frame_id and (names := self._frame_names.assign(planes)):
            from tf2_msgs.msg import TFMessage

            tf.publish(TFMessage(transforms=views.transforms(planes, names, header)))
        messages = [plane_message(plane, header, names.get(plane.registration.id, "")) for plane in planes]
        result = PlaneArray(header=header, frame_height=frame.shape[0], frame_width=frame.shape[1], planes=messages)
        self._planes.publish(result)
        self._grasps.publish(PoseArray(header=header, poses=[plane.grasp for plane in messages if plane.has_grasp]))
        return result

    def _publish_views(self, planes: list[Plane], frame: Frame, header: Any) -> None:
        for publisher, make in (
            (self._switched_on("publish_detections"), lambda: views.detections_message(planes, header)),
            (self._labels, lambda: image_message(views.labels_image(frame.shape, planes), "mono16", header)),
            (self._markers, lambda: views.markers_message(planes, header)),
            (self._overlay, lambda: image_message(draw_planes(frame, planes), "bgr8", header)),
        ):
            if publisher and publisher.get_subscription_count():
                publisher.publish(make())

    def _switched_on(self, switch: str) -> Publisher | None:
        return self._optional.get(switch) if getattr(self.settings[OutputSettings], switch) else None

    def _connect(self) -> None:
        self._input.follow(self.resolve_topic_name("registered_frame") if self.active else "")
        for switch, (package, kind, topic) in OPTIONAL.items():
            problem = ""
            if getattr(self.settings[OutputSettings], switch) and switch not in self._optional:
                try:
                    message_type = getattr(import_module(f"{package}.msg"), kind)
                    self._optional[switch] = self.create_publisher(message_type, topic, 10)
                except ImportError:
                    problem = f"{switch} needs the ROS package {package}, which is not installed"
            self.health.report(switch, ERROR, problem)
