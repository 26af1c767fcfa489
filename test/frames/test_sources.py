import tracemalloc

import cv2
import numpy as np
import pytest
from sensor_data import camera_info, compressed, compressed_depth, image, write_bag

from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.bags import Topics
from canoseg_ros.frames.sources import Inputs

K = [[50, 0, 32], [0, 50, 24], [0, 0, 1]]


def shade(value, size=(48, 64)):
    return np.full((*size, 3), value, np.uint8)


def depth(millimetres):
    return np.full((48, 64), millimetres, np.uint16)


def test_folders_are_read_in_name_order_and_equal_names_told_apart(tmp_path):
    for value, name in enumerate(["a/2.png", "a/1.png", "b/1.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), shade(value))
    inputs = Inputs([tmp_path / "a", tmp_path / "b/1.png"])
    expected = [(str(tmp_path / "a/1.png"), 1), ("2.png", 0), (str(tmp_path / "b/1.png"), 2)]
    assert [(name, frame.bgr.max()) for name, frame in inputs] == expected and inputs.count == 3


def test_video(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for value in (40, 120, 200):
        writer.write(shade(value))
    writer.release()
    names, frames = zip(*Inputs([tmp_path / "clip.avi"]), strict=True)
    assert names == ("clip_000000", "clip_000001", "clip_000002")
    assert [frame.bgr.mean() for frame in frames] == pytest.approx([40, 120, 200], abs=4)
    assert [frame.stamp_s for frame in frames] == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize(("storage", "suffix"), [("MCAP", ".mcap"), ("SQLITE3", ".db3")])
@pytest.mark.parametrize("packed", [False, True])
def test_a_bag_pairs_by_stamp_whatever_the_order_of_recording(tmp_path, storage, suffix, packed):
    records = []
    for n in range(20):
        at = {"stamp_s": 100 + n / 10}
        colour = compressed(shade(n), "png", **at) if packed else image(shade(n), "rgb8", **at)
        records.append((5 + n / 10, "/cam/image_raw" + "/compressed" * packed, colour))
        records.append((5.05 + n / 10, "/cam/camera_info", camera_info((64, 48), np.add(K, np.diag([n, 0, 0])), **at)))
        if n != 7:
            distances = compressed_depth(depth(500 + n), **at) if packed else image(depth(500 + n), "16UC1", **at)
            records.append((5.25 + n / 10, "/cam/aligned/depth", distances))
    bag = write_bag(tmp_path / "run", records, storage)
    for path in (bag, next(bag.glob(f"*{suffix}"))):
        frames = [frame for _, frame in Inputs([path])]
        assert [(frame.bgr.max(), frame.camera.matrix[0, 0]) for frame in frames] == [(n, 50 + n) for n in range(20)]
        found_mm = [None if frame.depth_m is None else round(1000 * frame.depth_m.max()) for frame in frames]
        assert found_mm == [None if n == 7 else 500 + n for n in range(20)]


def test_a_bag_with_two_cameras_needs_a_choice(tmp_path):
    bag = write_bag(tmp_path / "run", [(1, f"/{side}/image", image(shade(n), "bgr8")) for n, side in enumerate("lr")])
    with pytest.raises(CanosegError, match="choose one of /l/image, /r/image with --image-topic"):
        Inputs([bag])
    with pytest.raises(CanosegError, match="the bag has /l/image, /r/image"):
        Inputs([bag], topics=Topics("/m/image"))
    assert [frame.bgr.max() for _, frame in Inputs([bag], topics=Topics("/r/image"))] == [1]


def test_a_bag_with_unaligned_depth_is_refused_unless_depth_is_declined(tmp_path):
    records = [(1, "/image", image(shade(1), "bgr8")), (1, "/depth", image(depth(9), "16UC1", frame_id="other"))]
    bag = write_bag(tmp_path / "run", records)
    with pytest.raises(CanosegError, match="align_depth"):
        Inputs([bag])
    assert [frame.depth_m for _, frame in Inputs([bag], topics=Topics(depth=""))] == [None]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_memory_does_not_grow_with_the_length_of_a_bag(tmp_path, storage):
    def peak(length):
        records = [(n / 10, "/image", image(shade(n % 200, (240, 320)), "bgr8")) for n in range(length)]
        inputs = Inputs([write_bag(tmp_path / str(length), records, storage)])
        tracemalloc.start()
        assert sum(1 for _ in inputs) == length
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(200) < 1.3 * peak(40)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.mp4", "cannot read the video"),
        ("a.mcap", "cannot read the bag"),
        ("a.db3", "cannot read the bag"),
        ("a.txt", "not an image"),
    ],
)
def test_unreadable_inputs_are_named(tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"something else entirely" * 9)
    with pytest.raises(CanosegError, match=f"{name}.*{cause}"):
        Inputs([tmp_path / name])
