"""Cameras as they come."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from cell import Cell, position_of, worst_error_m
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_data import compressed_depth
from sensor_msgs.msg import CameraInfo, CompressedImage

from canoseg_ros.frames.camera import Camera
from canoseg_ros.nodes.base import LATCHED
from canoseg_ros.nodes.conversions import image_message
from canoseg_ros.nodes.health import ERROR
from canoseg_ros.nodes.registration import RegistrationNode
from canoseg_ros.nodes.sample_camera import info_message


def sender(cell, pixels, encoding="bgr8", camera=None, info={}, image={}):  # noqa: B006
    """Publishes these pixels and their CameraInfo, with some fields of either overwritten."""

    def publish(header):
        messages = info_message(camera or cell.frame.camera, header), image_message(pixels, encoding, header)
        for publisher, message, fields in zip(
            (cell.camera.info, cell.camera.image), messages, (info, image), strict=True
        ):
            for name, value in fields.items():
                setattr(message, name, value)
            publisher.publish(message)

    return publish


def depth_message(depth_m, header, packed):
    if not packed:
        return image_message(np.rint(depth_m * 1000).astype(np.uint16), "16UC1", header)
    stored = compressed_depth(depth_m)
    return CompressedImage(header=header, format=stored.format, data=stored.data.tobytes())


def test_a_padded_big_endian_image(cell, truth):
    pixels = np.pad(cell.frame.bgr[..., ::-1].astype(np.uint16) << 8, ((0, 0), (0, 5), (0, 0))).astype(">u2")
    publish = sender(cell, pixels, "rgb16", image={"width": cell.frame.shape[1], "is_bigendian": 1})
    assert worst_error_m(cell.posed(publish), truth) < 0.015


def test_roi_and_binning_change_the_resolution_while_running(cell, truth):
    full = cell.frame.camera
    sensor = Camera(2 * full.width, 2 * full.height, full.matrix * [[2], [2], [1]], full.distortion)
    roi = CameraInfo().roi
    roi.x_offset, roi.y_offset, roi.width, roi.height = 200, 80, 1600, 920
    info = {"roi": roi, "binning_x": 2, "binning_y": 2}
    result = cell.posed(sender(cell, cell.frame.bgr[40:500, 100:900], camera=sensor, info=info))
    assert (result.frame_width, result.frame_height) == (800, 460) and worst_error_m(result, truth) < 0.015


def test_raw_and_rectified_images_of_a_distorting_lens(cell, truth):
    lens = replace(cell.frame.camera, distortion=np.array([-0.3, 0.1, 0, 0, 0]))
    raw = cv2.remap(cell.frame.bgr, lens.undistorted_from_raw, None, cv2.INTER_CUBIC)
    assert worst_error_m(cell.posed(sender(cell, raw, camera=lens)), truth) < 0.015
    cell.set("registration", lens="rectified")
    wrong_k = {"k": (lens.matrix * [[1.3], [1.3], [1]]).ravel()}
    result = cell.posed(sender(cell, cell.frame.bgr, camera=lens, info=wrong_k))
    cell.set("registration", lens="auto")
    assert worst_error_m(result, truth) < 0.015


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ({"image": {"step": 7}}, "has a step of 7"),
        ({"image": {"encoding": "hsv8"}}, "'hsv8' is not supported"),
        ({"info": {"k": np.full(9, np.nan)}}, "holds NaN"),
        ({"info": {"width": 640}}, "the calibration is for 640×540"),
        ({"info": {"k": np.zeros(9)}}, "is uncalibrated"),
        ({"pixels": np.zeros((540, 960, 3), np.uint8)}, "is black"),
        ({"pixels": np.ones((1, 1, 3), np.uint8), "info": {"width": 1, "height": 1}}, "1×1 is too small"),
    ],
)
def test_a_bad_frame_is_reported_and_the_next_is_served(cell, truth, faults, cause):
    seen = len(cell.planes)
    status = cell.complaint(sender(cell, **{"pixels": cell.frame.bgr, **faults}), cause)
    assert "/canoseg/cam/" in status.message and worst_error_m(cell.posed(), truth) < 0.015
    assert all(np.isfinite(position_of(plane.pose)).all() for result in cell.planes[seen:] for plane in result.planes)


def test_a_late_best_effort_compressed_camera_that_restarts(cell, truth):
    node, topic = cell.graph.node, "/late/image_raw/compressed"
    jpeg = cv2.imencode(".jpg", cell.frame.bgr)[1].tobytes()

    def publish(header):
        camera.publish(CompressedImage(header=header, format="rgb8; jpeg compressed bgr8", data=jpeg))

    cell.set("registration", image=topic)
    cell.graph.wait_for_status("/canoseg/registration", f"nobody publishes {topic}")
    latched = node.create_publisher(CameraInfo, "/late/camera_info", LATCHED)
    latched.publish(info_message(cell.frame.camera, cell.camera.header()))
    for qos in (2, qos_profile_sensor_data):
        camera = node.create_publisher(CompressedImage, topic, qos)
        assert worst_error_m(cell.posed(publish), truth) < 0.015
        if qos != 2:
            cell.set("registration", reliability="reliable")
            assert cell.complaint(publish, "is best effort, but the parameter").level == ERROR
        node.destroy_publisher(camera)
    cell.set("registration", image="cam/image_raw", reliability="auto")
    cell.posed()


def test_only_the_newest_frame_is_served_and_drops_are_counted(cell):
    def figures():
        status = cell.graph.wait_for_status("/canoseg/registration", "")
        return {item.key: item.value for item in status.values}

    before, seen = figures(), len(cell.planes)
    cell.set("registration", max_rate_hz=0.01)
    cell.result()
    sent = []
    cell.repeat(
        lambda: sent.extend(cell.camera.publish(cell.frame) for _ in range(2)),
        lambda: int(figures()["dropped"]) > int(before["dropped"]) + 1,
        "drops",
    )
    cell.set("registration", max_rate_hz=0)
    cell.graph.wait(lambda: cell.planes[-1].header == sent[-1], "the newest frame")
    assert not any(result.header == sent[0] for result in cell.planes[seen:])


def test_results_go_on_when_time_goes_back(cell):
    def looped(header):
        header.stamp.sec = 5
        cell.publish(header)

    cell.posed()
    assert cell.posed(looped).header.stamp.sec == 5


@pytest.fixture(scope="module")
def behind_the_synchroniser(graph_class, sample, catalog_folder):
    """A registration node in this process, so that pairs can be handed to it without message_filters."""
    with graph_class() as graph:
        graph.start("segmentation")
        overrides = [Parameter("catalog", value=str(catalog_folder)), Parameter("image", value="cam/image_raw")]
        node = RegistrationNode(namespace="/canoseg", context=graph.context, parameter_overrides=overrides)
        node.trigger_configure()
        node.trigger_activate()
        graph.executor.add_node(node)
        yield Cell(graph, sample), node.camera.on_capture
        node.stop()
    node.destroy_node()


@pytest.mark.parametrize("packed", [False, True])
def test_depth_reaches_the_segmentation_node(behind_the_synchroniser, truth, packed):
    cell, on_capture = behind_the_synchroniser

    def pair(header, scale=1, frame_id=None):
        cell.camera.info.publish(info_message(cell.frame.camera, header))
        depth_header = type(header)(stamp=header.stamp, frame_id=frame_id or header.frame_id)
        on_capture(
            image_message(cell.frame.bgr, "bgr8", header),
            depth_message(cell.frame.depth_m * scale, depth_header, packed),
        )

    assert worst_error_m(cell.posed(pair), truth) < 0.004
    assert all(plane.warning for plane in cell.result(lambda header: pair(header, 10)).planes[:3])
    assert cell.complaint(lambda header: pair(header, 10), "check the depth's unit", "segmentation")
    assert cell.complaint(lambda header: pair(header, frame_id="depth_optical_frame"), "align_depth.enable:=true")


def test_message_filters_pairs_colour_with_depth(cell):
    pytest.importorskip("message_filters", reason="needs message_filters, which the ROS wheels lack")

    def pair(header, late_ns=5_000_000):
        cell.camera.publish(replace(cell.frame, depth_m=None), header)
        later = type(header)(frame_id=header.frame_id)
        later.stamp.sec, later.stamp.nanosec = divmod(header.stamp.sec * 10**9 + header.stamp.nanosec + late_ns, 10**9)
        cell.camera.depth.publish(depth_message(cell.frame.depth_m * 2, later, False))

    cell.set("registration", depth="cam/depth")
    assert cell.complaint(lambda header: pair(header, 10**12), "have no stamps within 0.02 s")
    assert cell.result(pair).planes[0].warning  # only depth can contradict the size
    cell.set("registration", depth="")
