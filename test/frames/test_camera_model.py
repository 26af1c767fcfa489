import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.camera import Camera
from canoseg_ros.frames.cutout import cut_out
from canoseg_ros.frames.frame import Frame

MATRIX = np.array([[600.0, 0, 331], [0, 590, 236], [0, 0, 1]])
CALIBRATION = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [600, 0, 331, 0, 590, 236, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-2, 0, 0, 0]}
"""


@given(
    st.sampled_from([("plumb_bob", 5), ("rational_polynomial", 8), ("equidistant", 4)]),
    st.floats(-0.25, 0.25),
    st.floats(-0.05, 0.05),
    st.tuples(st.floats(0, 639), st.floats(0, 479)),
)
def test_undistorting_undoes_distorting(model, k1, k2, pixel):
    camera = Camera(640, 480, MATRIX, np.array([k1, k2, *[0] * (model[1] - 2)]), model[0])
    assert camera.undistort_points(camera.distort_points(np.array([pixel])))[0] == pytest.approx(pixel, abs=0.05)


def test_the_undistorted_image_agrees_with_the_undistorted_points():
    camera, raw = Camera(640, 480, MATRIX, np.array([-0.25, 0.05, 0.002, 0, 0])), np.zeros((480, 640), np.uint8)
    moments = cv2.moments(camera.undistort(cv2.circle(raw, (560, 90), 4, 255, -1)))
    centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    assert centre == pytest.approx(camera.undistort_points(np.array([[560.0, 90]]))[0], abs=0.2)


@pytest.mark.parametrize("text", [CALIBRATION, "\ufeff" + CALIBRATION.replace("\n", "\r\n")])
def test_reading_a_calibration(tmp_path, text):
    (tmp_path / "camera.yaml").write_bytes(text.encode())
    camera = Camera.read(tmp_path / "camera.yaml")
    assert np.array_equal(camera.matrix, MATRIX) and camera.distortion.tolist() == [-0.1, 0.01, 0, 0, 0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("image_width", "width", "no 'image_width'"),
        ("600", ".nan", "NaN"),
        ("600", "0", "no focal length"),
        ("plumb_bob", "ftheta", "'ftheta'"),
        ("640", "!!python/object/apply:os.getpid []", "not a usable calibration"),
    ],
)
def test_a_bad_calibration_is_named(tmp_path, old, new, cause):
    (tmp_path / "camera.yaml").write_text(CALIBRATION.replace(old, new))
    with pytest.raises(CanosegError, match=rf"camera\.yaml.*{cause}"):
        Camera.read(tmp_path / "camera.yaml")


def test_a_face_is_cut_out_upright():
    bgr = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    on_its_side = np.array([[49.5, 9.5], [49.5, 39.5], [9.5, 39.5], [9.5, 9.5]])
    assert np.array_equal(cut_out(Frame(bgr), on_its_side, None), np.rot90(bgr[10:40, 10:50]))
    assert cut_out(Frame(bgr), on_its_side, (0.1, 0.2)).shape == (40, 20, 3)
    for corners, cause in [(on_its_side[::-1], "clockwise"), (on_its_side * 2, "outside"), (on_its_side[:3], "four")]:
        with pytest.raises(CanosegError, match=cause):
            cut_out(Frame(bgr), corners, None)
