"""The default method, with the real model, on a generated tote."""

import cv2
import numpy as np
import pytest
from changed_tote import BOX, Tote, elsewhere, iou

from canoseg_ros.change.detector import ChangeDetector
from canoseg_ros.change.overlay import draw_changes
from canoseg_ros.change.results import ADDED, NOT_COMPARABLE, REMOVED, UNCHANGED
from canoseg_ros.change.settings import ChangeSettings
from canoseg_ros.change.storing import store_scene
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.synthetic.rendering import rigid
from canoseg_ros.synthetic.sample import EYE
from canoseg_ros.synthetic.tote import Product, turn

FREE_SPOT = rigid(turn(z=0.4), (-0.21, 0.09, 0.02))


def test_an_added_object_is_outlined(detector, added):
    frame, truth = added
    report = detector.detect(frame)
    (change,) = report.changes
    assert (report.status, change.kind) == ("compared", "added")
    assert iou(change.mask, truth) > 0.75
    assert report.comparable > 0.9
    assert set(np.unique(report.labels())) <= {UNCHANGED, ADDED, NOT_COMPARABLE}
    assert np.array_equal(report.labels() == ADDED, change.mask.full() > 0)
    assert (draw_changes(frame, report) != frame.bgr).any(2)[truth].mean() > 0.75


def test_a_removed_object_is_outlined_where_it_would_be(detector, tote):
    report = detector.detect(tote.shoot(tote.before[:-BOX])[0])
    (change,) = report.changes
    assert change.kind == "removed"
    assert iou(change.mask, tote.shoot(tote.before)[1]) > 0.6
    assert (report.labels() == REMOVED).sum() == change.mask.pixels.sum()


@pytest.mark.parametrize("case", ["second copy", "at the edge", "large"])
def test_hard_additions(detector, tote, case):
    known, unknown = tote.sample.products[2], tote.sample.unknown
    panels = {
        "second copy": known.panels(FREE_SPOT),
        "at the edge": unknown.panels(rigid(np.eye(3), (0.42, 0, 0.02))),
        "large": Product("", 2 * unknown.size_m, unknown.prints).panels(rigid(turn(z=1.3), (0, 0, 0.2))),
    }[case]
    frame, truth = tote.shoot(tote.before + panels)
    assert truth[:, -1].any() == (case == "at the edge")
    (change,) = detector.detect(frame).changes
    assert change.kind == "added"
    assert iou(change.mask, truth) > 0.6


def test_a_box_taken_off_a_pile_is_a_removal_and_what_it_uncovers_is_no_addition(tmp_path):
    tote = Tote(3, 7)
    before, truth = tote.shoot(tote.before)
    detector = ChangeDetector(store_scene([("only", before)], tmp_path))
    (change,) = detector.detect(tote.shoot(tote.before[:-BOX])[0]).changes
    assert change.kind == "removed"
    assert iou(change.mask, truth) > 0.6


@pytest.mark.parametrize("light", ["same", "dim and warm", "shadow"])
def test_viewpoint_and_light_are_not_changes(detector, tote, light):
    bgr = tote.shoot(tote.before, eye=(0.1, -0.15, 0.68))[0].bgr / 255
    if light == "dim and warm":
        bgr = (bgr * (0.45, 0.6, 0.75)) ** 1.2
    if light == "shadow":
        shade = cv2.ellipse(np.ones(bgr.shape[:2]), (230, 170), (70, 45), 30, 0, 360, 0.5, -1)
        bgr *= cv2.GaussianBlur(shade, (0, 0), 6)[..., None]
    report = detector.detect(Frame(np.uint8(255 * bgr)))
    assert (report.status, report.changes) == ("compared", ())


def test_what_t1_never_saw_is_not_comparable(tote, tmp_path, added):
    frame, truth = added
    start = np.nonzero(truth)[1].max() + 60
    scene = store_scene([("right", Frame(tote.shoot(tote.before)[0].bgr[:, start:]))], tmp_path)
    report = ChangeDetector(scene).detect(frame)
    assert (report.status, report.changes) == ("compared", ())
    assert (report.labels()[truth] == NOT_COMPARABLE).mean() > 0.9
    assert report.judged[:, start + 40 :].mean() > 0.8
    assert report.comparable == pytest.approx(1 - start / 640, abs=0.15)


@pytest.mark.parametrize(
    "frame", [elsewhere(), Frame(np.zeros((480, 640, 3), np.uint8)), Frame(np.ones((1, 1, 3), np.uint8))]
)
def test_another_place_is_not_reported_as_unchanged(detector, frame):
    report = detector.detect(frame)
    assert (report.status, report.changes) == ("other_place", ())
    assert (report.labels() == NOT_COMPARABLE).all()
    assert draw_changes(frame, report).shape == frame.bgr.shape


def test_masks_are_in_the_pixels_of_a_frame_of_any_size(detector, added):
    frame, truth = (cv2.resize(np.uint8(image), (1920, 1200)) for image in (added[0].bgr, added[1]))
    (change,) = detector.detect(Frame(frame)).changes
    assert iou(change.mask, truth > 0) > 0.7


def test_a_fixed_camera_sees_a_move_as_a_removal_and_an_addition(tote, tmp_path):
    frame, was = tote.shoot(tote.before + tote.sample.unknown.panels(FREE_SPOT))
    detector = ChangeDetector(store_scene([("only", frame)], tmp_path))
    assert detector.detect(frame).changes == ()
    moved, now = tote.shoot(tote.before + tote.unknown)
    changes = sorted(detector.detect(moved).changes, key=lambda change: change.kind)
    assert [change.kind for change in changes] == ["added", "removed"]
    assert min(iou(changes[0].mask, now), iou(changes[1].mask, was)) > 0.6


def test_the_robot_s_own_gripper_is_not_compared(tote, tmp_path):
    finger = np.uint8(cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 110, (130, 150, 3)), (0, 0), 1))

    def with_gripper(frame):
        bgr = frame.bgr.copy()
        bgr[-130:, :150] = finger
        return Frame(bgr)

    scene = store_scene([(name, with_gripper(frame)) for name, frame in tote.views], tmp_path)
    report = ChangeDetector(scene).detect(with_gripper(tote.shoot(tote.before, eye=EYE)[0]))
    assert report.judged[-130:, :150].mean() < 0.3
    assert report.judged[:, 200:].mean() > 0.95


def test_a_change_names_its_instance_and_detection_can_be_restricted(scene, detector, tote):
    inside, outside = tote.sample.unknown.panels(FREE_SPOT), rigid(np.eye(3), (0.39, 0, 0.02))
    frame, _ = tote.shoot(tote.before + inside + tote.sample.products[1].panels(outside))
    in_tote, on_bench = sorted(detector.detect(frame).changes, key=lambda change: change.mask.left)
    assert in_tote.instance != on_bench.instance
    assert {in_tote.instance, on_bench.instance} <= {instance.name for instance in scene.instances}
    report = ChangeDetector(scene, ChangeSettings(instances=(in_tote.instance,))).detect(frame)
    assert [change.mask.left for change in report.changes] == [in_tote.mask.left]
    assert 0 < report.judged.mean() < 0.6


def test_a_misspelt_instance_is_refused(scene):
    with pytest.raises(CanosegError, match=r"no instance 'table'.*region 1"):
        ChangeDetector(scene, ChangeSettings(instances=("table",)))
