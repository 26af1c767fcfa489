from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sensor_data import camera_info, compressed, compressed_depth, image

from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.messages import (
    COLOUR,
    DEPTH,
    bgr_from_message,
    camera_from_info,
    depth_from_message,
    frame_from_messages,
    info_topic_for,
)

SIDES = st.tuples(st.integers(1, 9), st.integers(1, 9))
ORANGE = np.full((8, 12, 3), (30, 120, 220), np.uint8)
K = [[500, 0, 320], [0, 510, 240], [0, 0, 1]]


@given(
    arrays(np.uint8, SIDES.map(lambda sides: (*sides, 3))),
    st.sampled_from(["bgr", "rgb", "bgra", "rgba"]),
    st.sampled_from([8, 16]),
    st.integers(0, 7),
    st.booleans(),
)
def test_every_channel_order_depth_padding_and_byte_order_gives_the_same_picture(bgr, order, bits, padding, big):
    bgr[0, 0] = 255
    pixels = np.dstack([np.full(bgr.shape[:2], 255, np.uint8) if c == "a" else bgr[..., "bgr".index(c)] for c in order])
    pixels = pixels if bits == 8 else pixels.astype(np.uint16) * 256 + 3
    assert np.array_equal(bgr_from_message(image(pixels, f"{order}{bits}", padding, big)), bgr)


@pytest.mark.parametrize(
    ("encoding", "shift"), [("mono8", 0), ("8UC1", 0), ("mono16", 8), ("mono16", 4), ("mono16", 2)]
)
def test_grey_of_8_to_16_bits(encoding, shift):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    pixels = grey.astype(np.uint16) << shift if shift else grey
    assert np.array_equal(bgr_from_message(image(pixels, encoding, big_endian=True)), np.dstack([grey] * 3))


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer(pattern, bits):
    cell = np.array([ORANGE[0, 0, "bgr".index(colour)] for colour in pattern]).reshape(2, 2)
    mosaic = np.tile(cell if bits == 8 else cell.astype(np.uint16) << 8, (4, 6))
    assert np.array_equal(bgr_from_message(image(mosaic, f"bayer_{pattern}{bits}")), ORANGE)
    assert np.array_equal(bgr_from_message(compressed(mosaic, f"bayer_{pattern}{bits}; png compressed ")), ORANGE)


@pytest.mark.parametrize(
    ("encoding", "order"), [("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")]
)
def test_yuv(encoding, order):
    red_in_bt601 = {"y": 81, "u": 90, "v": 240}
    pixels = np.tile(np.array([red_in_bt601[part] for part in order], np.uint8).reshape(1, 2, 2), (3, 2, 1))
    assert np.abs(bgr_from_message(image(pixels, encoding, padding=3)) - np.array([0, 0, 255])).max() <= 2


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("rgb8; jpeg compressed bgr8", ORANGE),
        ("bgr8; jpeg compressed bgr8", ORANGE),
        ("jpeg", ORANGE),
        ("rgb8; jpeg compressed rgb8", ORANGE[..., ::-1]),
    ],
)
def test_compressed_colour(text, stored):
    assert np.abs(bgr_from_message(compressed(stored, text, ".jpg")).astype(int) - ORANGE).max() <= 2


@given(arrays(np.uint16, SIDES), st.integers(0, 7), st.booleans())
def test_depth_units_come_from_the_encoding(depth_mm, padding, big):
    depth_m = (depth_mm / 1000).astype(np.float32)
    for message in (
        image(depth_mm, "16UC1", padding, big),
        image(depth_m, "32FC1", padding, big),
        compressed_depth(depth_mm),
    ):
        assert np.allclose(depth_from_message(message), depth_m, rtol=1e-6, atol=0)


def test_no_reading_is_zero():
    depth = np.array([[np.nan, np.inf, -np.inf, -1, 0, 0.5]], np.float32)
    assert depth_from_message(image(depth, "32FC1")).tolist() == [[0, 0, 0, 0, 0, 0.5]]


def test_compressed_depth_in_metres():
    depth = np.array([[0, 0.3, 0.75, 2.0]], np.float32)
    assert np.allclose(depth_from_message(compressed_depth(depth)), depth, atol=3e-4)


@pytest.mark.parametrize(
    ("convert", "message", "cause"),
    [
        (bgr_from_message, image(ORANGE, "hsv8"), "'hsv8' is not supported"),
        (bgr_from_message, image(np.ones((2, 2), np.uint16), "16UC1"), "is depth"),
        (bgr_from_message, replace(image(ORANGE, "bgr8"), step=10), "step of 10"),
        (bgr_from_message, replace(image(ORANGE, "bgr8"), height=9), "288 bytes"),
        (bgr_from_message, replace(image(ORANGE, "bgr8"), width=0), "empty"),
        (bgr_from_message, replace(image(ORANGE, "bgr8"), width=20000, height=20000), "250 megapixels"),
        (bgr_from_message, image(np.ones((2, 3, 2), np.uint8), "yuyv"), "cannot be yuyv"),
        (bgr_from_message, replace(compressed(ORANGE, "png"), data=np.zeros(50, np.uint8)), "damaged"),
        (depth_from_message, image(ORANGE, "bgr8"), "must be 16UC1"),
        (depth_from_message, compressed(ORANGE, "16UC1; jpeg compressed mono8", ".jpg"), "use the compressedDepth"),
        (depth_from_message, compressed(ORANGE, "16UC1; compressedDepth rvl"), "RVL"),
    ],
)
def test_malformed_messages_name_the_cause(convert, message, cause):
    with pytest.raises(CanosegError, match=cause):
        convert(message)


@given(st.sampled_from([*COLOUR, *DEPTH]), SIDES, st.integers(0, 80), st.binary(min_size=720, max_size=720))
def test_any_fields_give_an_image_of_the_stated_size_or_a_clear_error(encoding, sides, step, data):
    height, width = sides
    message = replace(image(ORANGE, encoding), height=height, width=width, step=step, data=data[: step * height])
    try:
        pixels = (depth_from_message if encoding in DEPTH else bgr_from_message)(message)
    except CanosegError as error:
        assert encoding in str(error)
    else:
        assert pixels.shape[:2] == sides and np.isfinite(pixels).all()


def test_raw_images_use_k_and_d_and_rectified_ones_p():
    p = [[450, 0, 300], [0, 455, 250], [0, 0, 1]]
    info = camera_info((640, 480), K, d=[-0.2, 0.1, 0, 0, 0], p=p)
    raw, rectified = camera_from_info(info, False), camera_from_info(info, True)
    assert raw.matrix.tolist() == K and raw.distorted
    assert rectified.matrix.tolist() == p and not rectified.distorted


def test_roi_is_applied_before_binning():
    camera = camera_from_info(camera_info((640, 480), K, binning=(2, 4), roi=(100, 40, 400, 200)), False)
    assert (camera.width, camera.height) == (200, 50)
    assert camera.matrix.tolist() == [[250, 0, 110], [0, 127.5, 50], [0, 0, 1]]


def test_uncalibrated_and_broken_intrinsics():
    assert camera_from_info(camera_info((640, 480), np.zeros(9)), False) is None
    with pytest.raises(CanosegError, match="NaN"):
        camera_from_info(camera_info((640, 480), np.full(9, np.nan)), False)


@pytest.mark.parametrize(("size", "frame_id"), [((4, 6), "optical"), ((8, 12), "depth_optical")])
def test_unaligned_depth_is_refused_with_the_setting_to_change(size, frame_id):
    with pytest.raises(CanosegError, match=r"align_depth\.enable:=true"):
        frame_from_messages(image(ORANGE, "bgr8"), None, image(np.ones(size, np.uint16), "16UC1", frame_id=frame_id))


@pytest.mark.parametrize("topic", ["/cam/color/image_raw", "/cam/color/image_raw/compressed"])
def test_camera_info_is_beside_the_image(topic):
    assert info_topic_for(topic) == "/cam/color/camera_info"


def test_the_message_is_left_as_it_was():
    message = image(np.array([[np.nan, 1]], np.float32), "32FC1")
    depth_from_message(message)
    assert np.isnan(message.data.view(np.float32)[0])
