import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import CAMERA, SIZE_M, corners_of, panel, pose_error, rotation_of

from canoseg_ros.geometry import quad_from_face
from canoseg_ros.grasping.boxes import thickness_m
from canoseg_ros.grasping.pose import anchors_in, place, pose_of
from canoseg_ros.grasping.surface import fit_surface
from canoseg_ros.registration.pyramid import Pyramid, image_from_level
from canoseg_ros.synthetic.tote import turn

BLANK = np.zeros((3, 2, 3), np.uint8)
angles, offsets = st.floats(-35, 35), st.floats(-0.2, 0.2)


@given(st.tuples(*[st.floats(-4, 4)] * 3))
def test_a_quaternion_is_unit_and_gives_its_rotation_back(vector):
    pose = pose_of(turn(*vector), np.zeros(3))
    assert np.linalg.norm(pose.orientation) == pytest.approx(1)
    assert rotation_of(pose) == pytest.approx(turn(*vector), abs=1e-9)


@given(
    offsets, offsets, st.floats(0.5, 1.5), st.floats(0, 360), angles, angles, st.sampled_from(["size", "depth", "both"])
)
def test_an_exact_homography_gives_the_exact_pose(x, y, z, spin, tilt_x, tilt_y, source):
    shown = panel(BLANK, x, y, z, spin, (tilt_x, tilt_y))
    normal, centre = shown.world_from_panel[:3, 2:].T
    surface = None if source == "size" else normal @ np.linalg.inv(CAMERA.matrix) / (normal @ centre)
    anchors = anchors_in(np.array([0.4, 0.6]), np.diag([0.05, 0.04]))
    found = place(CAMERA, quad_from_face(corners_of(shown)), anchors, None if source == "depth" else SIZE_M, surface)
    assert np.less(pose_error(pose_of(found.rotation, found.position), shown.world_from_panel), (0.2, 0.3)).all()


@given(st.integers(0, 1000), st.floats(0, 0.4))
def test_a_plane_is_found_among_outliers(seed, share):
    rng = np.random.default_rng(seed)
    pixels, plane = rng.uniform(100, 300, (400, 2)), np.array([*rng.normal(0, 8e-4, 2), 2.0])
    true_m = 1 / (pixels @ plane[:2] + plane[2])
    found = fit_surface(pixels, true_m - (rng.random(400) < share) * rng.uniform(0.02, 0.1, 400), np.ones(400))
    assert 1 / (pixels @ found[:2] + found[2]) == pytest.approx(true_m, abs=1e-4)


@given(st.integers(100, 250), st.integers(100, 250))
def test_every_pyramid_level_keeps_its_pixels_in_place(width, height):
    xs, ys = np.meshgrid(np.arange(width), np.arange(height))
    for number, level in enumerate(Pyramid(np.dstack([xs, ys, xs]).astype(np.uint8)).levels[:5]):
        rows, columns = np.indices(level.shape[:2])[:, 3:-3, 3:-3]
        expected = image_from_level(number) @ (columns.mean(), rows.mean(), 1)
        assert level[3:-3, 3:-3, :2].mean(axis=(0, 1)) == pytest.approx(expected[:2], abs=0.25)


@pytest.mark.parametrize(
    ("size", "others", "thickness"),
    [
        ((10, 15), [(10, 15), (4, 15), (4, 15), (10, 4), (10, 4)], 4),
        ((4, 15), [(10, 15), (10, 4)], 10),
        ((9, 20), [(9, 20), (9, 20), (9, 20), (9, 9), (9, 9)], 9),
        ((9, 9), [(9, 9), (9, 20)], 20),
        ((10, 15), [(10, 15)], None),
        ((10, 15), [], None),
    ],
)
def test_a_boxs_third_side(size, others, thickness):
    assert thickness_m(size, tuple(others)) == thickness
