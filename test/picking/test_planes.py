from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scenes import CAMERA, SIZE_M, catalog_of, corners_of, iou, panel, pose_error, print_of, rotation_of, shoot

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.picking import Picker
from canoseg_ros.settings import SegmentationSettings
from canoseg_ros.synthetic.rendering import looking_at, rigid
from canoseg_ros.synthetic.sample import EYE, Sample
from canoseg_ros.synthetic.tote import turn


def test_the_sample_tote(catalog_folder):
    sample, camera_from_world = Sample(size=(960, 540)), looking_at(EYE, np.zeros(3))
    frame, view = sample.shoot(sample.panels, camera_from_world)
    planes = Picker(Catalog.open(catalog_folder)).detect(frame)
    faces = {face["panel"]: face for face in sample.truth(view, camera_from_world)}
    found = {np.bincount(view.panel[plane.mask.full() > 0]).argmax(): plane for plane in planes}
    assert len(found) == len(planes)
    assert all(
        (faces[k]["object"], faces[k]["face"]) == (p.registration.object, p.registration.face) for k, p in found.items()
    )
    owed = [k for k, face in faces.items() if face["visible"] > 0.5 and face["face"] in ("front", "back")]
    assert len(owed) >= 5
    for number in owed:
        assert iou(found[number].mask.full(), view.panel == number) > 0.95
        assert np.less(pose_error(found[number].pose, faces[number]["camera_from_face"]), (2, 1.5)).all()
    assert planes[0].grasp
    assert planes[0].visible > 0.97


@pytest.mark.parametrize("depth", [False, True])
def test_a_covered_face_gets_its_visible_pixels_and_is_picked_later(picker, prints, depth):
    under, over = panel(prints["oats"], z=0.6, spin=15), panel(prints["oats"], 0.06, 0.04, z=0.56, spin=-40)
    frame, labels = shoot(under, over, depth=depth)
    top, bottom = picker.detect(frame)
    assert iou(top.mask.full(), labels == 1) > 0.98
    assert iou(bottom.mask.full(), labels == 0) > 0.92
    assert not (top.mask.full() & bottom.mask.full()).any()
    assert bottom.visible < 0.8
    x, y = np.rint(bottom.grasp.pixel).astype(int)
    room_px = cv2.distanceTransform((labels == 0).astype(np.uint8), cv2.DIST_L2, 5)[y, x]
    assert bottom.grasp.clearance_m == pytest.approx(room_px * 0.6 / 620, abs=0.004)
    assert np.linalg.norm(np.subtract(bottom.pose.position, under.world_from_panel[:3, 3])) < 0.004


@pytest.mark.parametrize("source", ["size", "depth", "both"])
def test_poses_are_right_head_on_and_in_every_quadrant(tmp_path, picker, prints, source):
    if source == "depth":
        picker = Picker(catalog_of(tmp_path, {"tea": prints["tea"]}, {"tea": None}))
    for x, y, tilt in [
        (0, 0, (0, 0)),
        (0.15, 0.1, (25, 0)),
        (-0.15, 0.1, (0, 0)),
        (0.15, -0.1, (0, -30)),
        (-0.15, -0.1, (-8, 8)),
    ]:
        shown = panel(prints["tea"], x, y, spin=1000 * x, tilt=tilt)
        (plane,) = picker.detect(shoot(shown, depth=source != "size")[0])
        assert np.less(pose_error(plane.pose, shown.world_from_panel), (2, 2)).all()
        assert plane.size_m == pytest.approx(SIZE_M, rel=0.01)
        assert rotation_of(plane.grasp.pose)[:, 2] == pytest.approx(-shown.world_from_panel[:3, 2], abs=0.04)
        assert plane.grasp.pose.position == pytest.approx(plane.pose.position, abs=0.004)


def test_without_a_calibration_there_is_a_pixel_but_no_pose(picker, prints):
    shown = panel(prints["tea"])
    (plane,) = picker.detect(Frame(shoot(shown)[0].bgr))
    assert (plane.pose, plane.grasp.pose, plane.grasp.clearance_m) == (None, None, None)
    assert plane.grasp.pixel == pytest.approx(corners_of(shown).mean(axis=0), abs=3)


@pytest.mark.parametrize("nothing", [0, np.nan, np.inf])
@pytest.mark.parametrize("hole", [np.s_[170:260], np.s_[:]])
def test_holes_in_depth_do_not_lose_the_pose(picker, prints, nothing, hole):
    shown = panel(prints["tea"], tilt=(20, 10))
    frame, _ = shoot(shown, depth=True)
    frame.depth_m[hole] = nothing
    (plane,) = picker.detect(frame)
    assert np.less(pose_error(plane.pose, shown.world_from_panel), (2, 1.5)).all()
    assert plane.visible > 0.97


@pytest.mark.parametrize("factor", [0.001, 0.1, 1.4, 10, 1000])
def test_depth_in_another_unit_is_reported_and_gives_no_grasp(picker, prints, factor):
    frame, _ = shoot(panel(prints["tea"], tilt=(10, 0)), depth=True)
    (plane,) = picker.detect(replace(frame, depth_m=frame.depth_m * factor))
    assert "check the depth's unit" in plane.warning
    assert plane.grasp is None
    assert plane.pose.position[2] == pytest.approx(0.55, abs=0.003)


def test_lens_distortion(picker, prints):
    shown = panel(prints["rice"], 0.17, 0.1, spin=25, tilt=(10, 20))
    ideal, labels = shoot(shown, depth=True)
    lens = replace(CAMERA, distortion=np.array([-0.25, 0.08, 0.002, -0.001, 0]))
    xs, ys = lens.undistorted_from_raw.transpose(2, 0, 1)
    bgr, depth_m, truth = (
        cv2.remap(x, xs, ys, k) for x, k in ((ideal.bgr, 1), (ideal.depth_m, 0), (np.uint8(labels == 0), 0))
    )
    (plane,) = picker.detect(Frame(bgr, lens, depth_m))
    assert abs(plane.registration.corners - lens.distort_points(corners_of(shown))).max() < 1
    assert abs(plane.registration.corners - corners_of(shown)).max() > 5
    assert iou(plane.mask.full(), truth) > 0.97
    assert np.less(pose_error(plane.pose, shown.world_from_panel), (2, 1)).all()
    centre = lens.distort_points(np.array([[331 + 620 * 0.17 / 0.55, 228 + 615 * 0.1 / 0.55]]))
    assert plane.grasp.pixel == pytest.approx(centre[0], abs=3)


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"cup_diameter_m": 0.11}, "cup does not fit"),
        ({"max_tilt_deg": 25.0}, "tilted by 30°"),
        ({"workspace_region": (0.0, 0.0, 0.4, 1.0)}, "region"),
        ({"workspace_depth_m": (0.6, 1.0)}, "depth"),
    ],
)
def test_a_face_that_fails_a_limit_says_why_it_has_no_grasp(catalog, prints, limit, reason):
    picker = Picker(catalog, segmentation=SegmentationSettings(**limit))
    (plane,) = picker.detect(shoot(panel(prints["tea"], tilt=(30, 0)))[0])
    assert plane.grasp is None
    assert reason in plane.no_grasp_reason


def test_faces_of_one_box_are_grouped_and_give_its_thickness(catalog_folder):
    product = Sample(size=(64, 48)).products[0]
    boxes = [rigid(turn(y=0.7) @ np.diag([1.0, -1, -1]), (x, 0, 0.42)) for x in (-0.07, 0.06)]
    planes = Picker(Catalog.open(catalog_folder)).detect(shoot(*(p for box in boxes for p in product.panels(box)))[0])
    groups = [sorted(p.registration.face for p in planes if p.box == box) for box in {p.box for p in planes}]
    assert groups == [["front", "right"]] * 2
    for plane in planes:
        assert plane.thickness_m == pytest.approx(product.size_m[2 if plane.registration.face == "front" else 0])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu_is_an_error(catalog):
    with pytest.raises(CanosegError, match="finds no GPU"):
        Picker(catalog, segmentation=SegmentationSettings(device="cuda"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_cpus_masks(catalog, prints):
    frame, _ = shoot(panel(prints["oats"], z=0.6), panel(print_of(99), 0.06, 0.04, spin=-40))
    (cpu,), (cuda,) = (
        Picker(catalog, None, SegmentationSettings(device=name)).detect(frame) for name in ("cpu", "cuda")
    )
    assert iou(cpu.mask.full(), cuda.mask.full()) > 0.995
