import os
import re
import shutil
import signal

import pytest
import yaml

from canoseg_ros.errors import CanosegError
from canoseg_ros.msg import PlaneArray
from canoseg_ros.nodes.table import NODES, config_file, entries, large_image_environment, misspelt


def test_each_argument_reaches_the_nodes_that_take_it():
    given = {"catalog": "007", "scene": "desk", "image": "/cam/rgb", "device": "cpu", "use_sim_time": "True"}
    table = {entry.name: entry for entry in entries({**given, "namespace": "left/"})}
    assert {entry.namespace for entry in table.values()} == {"/left"}
    assert {name: entry.parameters for name, entry in table.items()} == {
        "registration": {"catalog": "007", "image": "/cam/rgb", "device": "cpu", "use_sim_time": True},
        "segmentation": {"device": "cpu", "use_sim_time": True},
        "change_detection": {"scene": "desk", "image": "/cam/rgb", "device": "cpu", "use_sim_time": True},
    }


def test_the_realsense_preset_names_the_driver_s_topics(graph):
    graph.start("registration", params_file="realsense")
    graph.wait_for_status("/canoseg/registration", "nobody publishes /camera/camera/color/image_raw")
    assert graph.wait_for_status("/canoseg/registration", "nobody publishes /camera/camera/color/camera_info")


@pytest.mark.parametrize(
    ("heading", "cause"),
    [
        ("segmentation", "matches no node; write /\\*\\*/segmentation"),
        ("/**/segmentaton", "matches no node; write /\\*\\*/segmentation"),
        ("/other/segmentation", "has no section for any of"),
        ("[", "cannot read"),
    ],
)
def test_a_parameter_file_that_ros_would_ignore_is_refused(tmp_path, heading, cause):
    (tmp_path / "mine.yaml").write_text(f"{heading}:\n  ros__parameters:\n    max_tilt_deg: 20\n")
    with pytest.raises(CanosegError, match=f"mine.yaml.*{cause}|{cause}.*mine.yaml"):
        entries({"params_file": str(tmp_path / "mine.yaml")})


@pytest.mark.parametrize("heading", ["/**", "/**/segmentation", "/*/segmentation", "canoseg/segmentation"])
def test_a_user_s_parameter_file_comes_after_ours(tmp_path, heading):
    (tmp_path / "mine.yaml").write_text(f"{heading}:\n  ros__parameters:\n    max_tilt_deg: 20\n")
    files = entries({"params_file": str(tmp_path / "mine.yaml")})[0].parameter_files
    assert files == (config_file("picking.yaml"), tmp_path / "mine.yaml")


def test_misspelt_arguments_are_named():
    [warning] = misspelt({"catalogue": "x", "robot_ip": "y", "depth": "z"})
    assert "'catalogue'; did you mean 'catalog'" in warning
    with pytest.raises(CanosegError, match="true or false"):
        entries({"demo": "yes"})


def test_a_user_s_dds_profile_is_kept(monkeypatch):
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", "theirs.xml")
    assert large_image_environment() == {}


def test_rviz_shows_topics_that_the_nodes_publish(cell):
    displays = yaml.safe_load(config_file("picking.rviz").read_bytes())["Visualization Manager"]["Displays"]
    shown = {display["Topic"]["Value"] for display in displays if "Topic" in display}
    assert {topic for topic in shown if not cell.graph.node.count_publishers(f"/canoseg/{topic}")} == {"change_overlay"}


def test_the_launch_file_activates_respawns_and_stops_the_nodes(graph, sample, catalog_folder):
    pytest.importorskip("launch_ros", reason="needs launch_ros, which the ROS wheels lack")
    graph.start_entry(entries({"demo": "true"}, sample)[0])
    arguments = [f"catalog:={catalog_folder}", "image:=sample/image_raw", "depth:=sample/depth"]
    launch = graph.run("launch", [shutil.which("ros2"), "launch", "canoseg_ros", "picking.launch.py", *arguments])
    planes = graph.listen(PlaneArray, "/canoseg/planes")
    graph.wait(lambda: planes and planes[-1].planes[0].tf_frame)
    os.kill(int(re.search(r"segmentation-\d\]: process started with pid \[(\d+)", launch.log)[1]), signal.SIGKILL)
    graph.wait(lambda: launch.log.count("[canoseg.segmentation]: ready") == 2, "the respawn")
    planes.clear()
    graph.wait(lambda: planes)
    launch.interrupt()
    assert launch.popen.wait(60) == 0 and launch.log.count("process has finished cleanly") == len(NODES)
