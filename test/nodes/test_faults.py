"""Starting with too little, dying, stopping, and running on two hosts."""

import json
import os
import subprocess
from contextlib import ExitStack

import pytest
import torch
from cell import Cell, objects_in

from canoseg_ros.nodes.graph import executable
from canoseg_ros.nodes.health import ERROR
from canoseg_ros.nodes.table import entries
from canoseg_ros.srv import AddFace, Detect


def test_nodes_say_what_they_lack_and_start_when_it_comes(graph, sample, tmp_path):
    cell = Cell(graph, sample).start("")
    assert graph.wait_for_status("/canoseg/registration", "there is no catalog: launch with catalog:=").level == ERROR
    assert "there is no catalog" in cell.call(Detect, "detect", timeout_s=2.0).message
    cell.set("registration", catalog=str(tmp_path / "new"))
    graph.wait_for_status("/canoseg/registration", "new is not a catalog")
    for photo in sorted(sample.glob("photos/*/front.jpg")):
        assert cell.call(AddFace, "add_face", object=photo.parent.name, path=str(photo)).success
    assert cell.result(that=lambda result: len(objects_in(result)) >= 3)

    (tmp_path / "new/catalog.json").write_text("{")
    assert cell.complaint(cell.publish, "is damaged").level == ERROR
    assert cell.result().planes


def test_a_killed_node_comes_back_and_ctrl_c_is_clean(graph, sample, catalog_folder, monkeypatch):
    monkeypatch.setenv("FASTDDS_BUILTIN_TRANSPORTS", "DEFAULT")  # a killed process leaves its shared memory behind
    cell = Cell(graph, sample).start(catalog_folder)
    with cell.streaming():
        for name in ("registration", "segmentation"):
            cell.posed()
            cell.processes[name].kill()
            cell.processes[name] = graph.start(name, **cell.arguments)
        cell.posed()
        starting = graph.start("segmentation", namespace="starting")
        graph.wait(lambda: "starting" in starting.log)
        for process in (starting, *cell.processes.values()):
            process.interrupt()
            process.interrupt()
            assert process.popen.wait(60) == 0 and "ERROR" not in process.log


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"workspace_dept_m": [0.2, 0.9]}, "no parameter 'workspace_dept_m'; did you mean 'workspace_depth_m'"),
        ({"cup_diameter_m": 20}, "cup_diameter_m is 20.0; it must be from 0.001 to 0.5"),
        ({"workspace_depth_m": [0, 0.9]}, "cannot use the arguments or parameter files"),
    ],
)
def test_a_bad_parameter_stops_the_node_with_the_cause(graph, parameters, cause):
    process = graph.start("segmentation", parameters)
    assert process.popen.wait(120) == 1 and cause in process.log


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_an_error(graph):
    graph.start("segmentation", device="cuda")
    assert graph.wait_for_status("/canoseg/segmentation", "finds no GPU").level == ERROR


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def hosts():
    """Two network namespaces, joined by a cable and to nothing else."""
    names = [f"canoseg-{os.getpid()}-{side}" for side in "ab"]
    with ExitStack() as cleanup:
        try:
            for name in names:
                ip("netns", "add", name)
                cleanup.callback(ip, "netns", "delete", name)
            ip("-n", names[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", names[1])
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("needs iproute2, and the right to make network namespaces")
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "cable")
            for device in ("lo", "cable"):
                ip("-n", name, "link", "set", device, "up")
        yield names


def test_the_nodes_work_across_two_hosts(hosts, graph, sample, catalog_folder, own_catalog):
    camera_host, planner_host = hosts
    # DDS lists the interfaces once, at its start, and a new cable takes up to a second to come up.
    graph.wait(lambda: all("state UP" in ip("-n", host, "link", "show", "cable") for host in hosts), "the cable")
    on_the_cable = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0"}
    table = {entry.name: entry for entry in entries({"demo": "true", "catalog": str(catalog_folder)}, sample)}
    for host, name, parameters in [
        (camera_host, "sample_camera", {"rate_hz": 1.0}),
        (camera_host, "registration", {"depth": ""}),
        (planner_host, "segmentation", {"catalog": str(own_catalog)}),
    ]:
        command = ["ip", "netns", "exec", host, *graph.command(table[name], parameters)]
        graph.run(name, command, table[name].environment | on_the_cable)
    planner = graph.run("planner", ["ip", "netns", "exec", planner_host, executable("grasp_planner.py")], on_the_cable)
    graph.wait(lambda: "pick " in planner.log and "mm clear" in planner.log, "a pick on the other host")
    [cable] = json.loads(ip("-n", planner_host, "-json", "-statistics", "link", "show", "cable"))
    assert cable["stats64"]["rx"]["bytes"] > 960 * 540 * 3
