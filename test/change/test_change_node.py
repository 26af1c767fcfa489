"""The installed `change_detection` node, over DDS."""

import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from changed_tote import elsewhere

from canoseg_ros.change import results
from canoseg_ros.change.scene import Scene

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from sensor_msgs.msg import Image

from canoseg_ros.msg import ChangeArray
from canoseg_ros.nodes.sample_camera import CameraPublisher
from canoseg_ros.srv import SelectScene, StoreView

NODE = "/canoseg/change_detection"


@contextmanager
def filming(graph, frames):
    """Publish the last of `frames` over and over."""
    camera, stop = CameraPublisher(graph.node, "/cam"), threading.Event()

    def film():
        while not stop.wait(0.2):
            camera.publish(frames[-1])

    (thread := threading.Thread(target=film)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def start(graph, folder):
    return graph.start("change_detection", {"max_rate_hz": 2.0}, scene=folder, image="/cam/image_raw")


def test_the_mask_s_values_are_those_in_the_message():
    for name in ("UNCHANGED", "NOT_COMPARABLE", "REMOVED", "ADDED"):
        assert getattr(ChangeArray, f"MASK_{name}") == getattr(results, name)


def test_a_lasting_change_is_published_and_a_damaged_scene_is_not_silent(graph, own_scene, tote, added):
    heard = graph.listen(ChangeArray, "/canoseg/changes")
    masks, overlays = (graph.listen(Image, f"/canoseg/change_{name}") for name in ("mask", "overlay"))
    process, frames = start(graph, own_scene), [tote.shoot(tote.before)[0]]
    with filming(graph, frames):
        first = graph.wait(lambda: heard and heard[0], "a result")
        assert (first.status, first.changes, first.pending) == (ChangeArray.COMPARED, [], 0)
        frames.append(added[0])
        result = graph.wait(lambda: next((message for message in heard if message.changes), None), "a change")
        assert [message.pending for message in heard[: heard.index(result) + 1][-4:]] == [0, 1, 1, 0]
        (change,) = result.changes
        assert (change.kind, change.instance.split()[0]) == (change.ADDED, "region")
        assert added[1][change.mask.top + change.mask.crop.height // 2, change.mask.left + change.mask.crop.width // 2]
        mask = graph.wait(lambda: next((m for m in masks if m.header == result.header), None), "its mask")
        assert (np.reshape(mask.data, added[1].shape)[added[1]] == ChangeArray.MASK_ADDED).mean() > 0.7
        assert graph.wait(lambda: overlays, "an overlay")[0].encoding == "bgr8"

        threads = Path(f"/proc/{process.popen.pid}/task").glob("*/stat")
        busiest = max((path.read_text().rpartition(")")[2].split() for path in threads), key=lambda stat: int(stat[11]))
        assert int(busiest[16]) >= 10  # its niceness

        frames.append(elsewhere())
        graph.wait_for_status(NODE, "another place")
        assert (heard[-1].status, heard[-1].changes) == (ChangeArray.OTHER_PLACE, [])

        (own_scene / "scene.json").write_text("{")
        graph.wait_for_status(NODE, "is damaged")
        count = len(heard)
        graph.wait_for_status(NODE, "make it again")
        assert len(heard) == count


def test_stored_views_and_the_selection_survive_a_restart(graph, tmp_path, tote, added):
    def select(name, **options):
        return graph.call(SelectScene, "/canoseg/select_scene", name=name, **options)

    folder, heard = tmp_path / "places", graph.listen(ChangeArray, "/canoseg/changes")
    process, frames = start(graph, folder), [tote.shoot(tote.before)[0]]
    with filming(graph, frames):
        graph.wait_for_status(NODE, "store_view")
        assert not select("Küche").success
        assert not select("../outside", create=True).success
        assert select("Küche", create=True).success
        assert not heard
        for replace, views in ((False, "1 view;"), (False, "2 views;"), (True, "1 view;")):
            assert views in graph.call(StoreView, "/canoseg/store_view", replace=replace).message
        assert "knows Küche" in select("hall").message
        assert np.array_equal(Scene.open(folder / "Küche").views[0].image, frames[0].bgr)
        assert [path.name for path in tmp_path.iterdir()] == ["places"]

        process.kill()
        frames.append(added[0])
        start(graph, folder)
        result = graph.wait(lambda: next((message for message in heard if message.changes), None), "a change")
        assert (result.scene, len(result.changes)) == ("Küche", 1)
