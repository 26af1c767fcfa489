"""What a planner gets."""

import time
from dataclasses import replace

import numpy as np
import pytest
from cell import objects_in, position_of, worst_error_m
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.frames.messages import bgr_from_message, stamp_s
from canoseg_ros.msg import RegistrationArray
from canoseg_ros.nodes import views
from canoseg_ros.nodes.conversions import image_message, plane_message
from canoseg_ros.nodes.graph import executable
from canoseg_ros.nodes.sample_camera import OPTICAL_FRAME
from canoseg_ros.picking import Picker
from canoseg_ros.srv import Detect


@pytest.fixture(scope="module")
def planes(cell, catalog_folder):
    return Picker(Catalog.open(catalog_folder)).detect(cell.frame)


def test_all_outputs_describe_the_same_frame_and_faces(cell, truth):
    kinds = {"registrations": RegistrationArray, "grasps": PoseArray, "labels": Image, "overlay": Image}
    heard = {topic: cell.graph.listen(kind, f"/canoseg/{topic}") for topic, kind in kinds.items()}
    markers = cell.graph.listen(MarkerArray, "/canoseg/markers")
    result = cell.result(that=lambda r: markers and all(cell.partner(messages, r) for messages in heard.values()))
    registrations, grasps, labels, overlay = (cell.partner(messages, result) for messages in heard.values())

    assert result.header.frame_id == OPTICAL_FRAME and (result.frame_height, result.frame_width) == cell.frame.shape
    assert len(result.planes) >= 5 and worst_error_m(result, truth) < 0.015
    assert grasps.poses == [plane.grasp for plane in result.planes if plane.has_grasp]
    by_id = {found.id: found for found in registrations.registrations}
    label_at = np.frombuffer(labels.data, np.uint16).reshape(cell.frame.shape)
    for plane in result.planes:
        found = by_id[plane.id]
        assert (found.object, found.face) == (plane.object, plane.face)
        assert len(found.photo_keypoints) == len(found.frame_keypoints) > 0
        mask = bgr_from_message(plane.mask.crop)[..., 0] > 0
        assert (label_at[plane.mask.top :, plane.mask.left :][: mask.shape[0], : mask.shape[1]][mask] == plane.id).all()
        assert plane.has_grasp != bool(plane.no_grasp_reason)
        if plane.has_grasp:
            x, y, z = cell.frame.camera.matrix @ position_of(plane.grasp)
            assert (x / z, y / z) == pytest.approx(plane.grasp_pixel, abs=1)
            assert label_at[round(y / z), round(x / z)] == plane.id
    changed = (bgr_from_message(overlay) != cell.frame.bgr).any(axis=2)
    assert changed[label_at > 0].mean() > 0.9 and not changed[:20].any()
    assert {marker.text for marker in markers[-1].markers if marker.ns == "names"} == objects_in(result)


def test_a_frame_with_nothing_in_it_gives_an_empty_array(cell):
    bare = replace(cell.frame, bgr=np.full_like(cell.frame.bgr, 120))
    assert cell.result(lambda header: cell.camera.publish(bare, header)).planes == []


def test_detect_answers_from_a_frame_taken_after_the_call(cell):
    wanted = cell.posed().planes[0].object
    with cell.streaming():
        before_s = time.time()
        response = cell.call(Detect, "detect", objects=[wanted], timeout_s=120.0)
        misspelt = cell.call(Detect, "detect", objects=[wanted + "x"], timeout_s=120.0)
    assert response.success and stamp_s(response.result) > before_s and objects_in(response.result) == {wanted}
    assert not misspelt.success and f"did you mean {wanted!r}" in misspelt.message


def test_detect_times_out_with_the_cause_and_holds_nothing_up(cell):
    cell.graph.wait_for_status("/canoseg/registration", "is silent")
    client = cell.graph.node.create_client(Detect, "/canoseg/detect")
    cell.graph.wait(client.service_is_ready)
    patient = client.call_async(Detect.Request(timeout_s=200.0))
    response = cell.call(Detect, "detect", timeout_s=0.5)
    assert not response.success and "/canoseg/cam/image_raw has a publisher, but is silent" in response.message
    assert not patient.done()
    assert cell.repeat(lambda: cell.publish(cell.camera.header()), patient.result, "the first call").result.planes


def test_detect_refuses_old_frames(cell):
    def late(header):
        header.stamp.sec -= 1000
        cell.publish(header)

    with cell.streaming(late):
        answers = iter(lambda: cell.call(Detect, "detect", timeout_s=2.0), None)
        cell.graph.wait(lambda: (answer := next(answers)).success or "use_sim_time" in answer.message)
        assert not next(answers).success


@pytest.mark.parametrize("flags", [[], ["--request"]])
def test_the_example_planner_picks(cell, flags):
    with cell.streaming():
        planner = cell.graph.run("planner", [executable("grasp_planner.py"), *flags])
        cell.graph.wait(lambda: planner.log.startswith("pick ") and "mm clear" in planner.log)
    if not flags:
        planner.interrupt()
    assert planner.popen.wait() == 0


def test_a_grasp_without_a_pose_is_not_offered_to_a_planner(cell, catalog_folder):
    best = Picker(Catalog.open(catalog_folder)).detect(replace(cell.frame, camera=None, depth_m=None))[0]
    message = plane_message(best, cell.camera.header())
    assert message.has_grasp_pixel and not message.has_grasp and "CameraInfo" in message.no_grasp_reason


def test_collision_boxes_lie_behind_their_faces(planes):
    boxes = views.collision_boxes(planes)
    assert len(boxes) == len({plane.box for plane in planes})
    plane, centre, size_m = boxes[0]
    behind_m = np.subtract(centre.position, plane.pose.position)
    assert size_m == (*plane.size_m, plane.thickness_m)
    assert np.linalg.norm(behind_m) == pytest.approx(plane.thickness_m / 2) and behind_m[2] > 0


def test_tf_names_stay_with_a_face_and_do_not_pile_up(planes):
    names = views.FrameNames("/left")

    def assign(*ids):
        return names.assign([replace(planes[0], registration=replace(planes[0].registration, id=n)) for n in ids])

    assert assign(5, 6) == {5: "left/face_1", 6: "left/face_2"}
    assert assign(7, 6) == {7: "left/face_3", 6: "left/face_2"}
    assert assign(6, 7, 900) == {7: "left/face_3", 6: "left/face_2", 900: "left/face_1"}


def test_tf_and_detections(cell):
    tf2 = pytest.importorskip("tf2_msgs.msg", reason="needs tf2_msgs, which the ROS wheels lack")
    vision = pytest.importorskip("vision_msgs.msg", reason="needs vision_msgs, which the ROS wheels lack")
    sent = cell.graph.listen(tf2.TFMessage, "/tf")
    detections = cell.graph.listen(vision.Detection3DArray, "/canoseg/detections")
    cell.set("segmentation", publish_tf=True, publish_detections=True)
    result = cell.result(
        that=lambda r: cell.partner(detections, r) and cell.partner([m.transforms[0] for m in sent], r)
    )
    best, box = result.planes[0], cell.partner(detections, result).detections[0]
    moves = {t.child_frame_id: t.transform for m in sent for t in m.transforms if t.header == result.header}
    assert (moves[best.tf_frame].translation.z, moves[best.tf_frame].rotation) == (
        best.pose.position.z,
        best.pose.orientation,
    )
    assert (box.id, box.results[0].hypothesis.class_id) == (str(best.id), best.object)
    assert (box.bbox.size.x, box.bbox.size.z) == pytest.approx((best.width_m, best.thickness_m))


def test_cv_bridge_reads_our_images(cell):
    bridge = pytest.importorskip("cv_bridge", reason="needs cv_bridge, which the ROS wheels lack").CvBridge()
    for pixels, encoding in [(cell.frame.bgr, "bgr8"), (np.arange(6, dtype=np.uint16).reshape(2, 3) * 999, "mono16")]:
        assert np.array_equal(bridge.imgmsg_to_cv2(image_message(pixels, encoding, cell.camera.header())), pixels)
    with cell.streaming():
        reader = cell.graph.run("read_masks", [executable("read_masks.py")])
        assert cell.graph.wait(lambda: "% visible" in reader.log)
    reader.interrupt()
