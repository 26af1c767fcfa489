"""Changes while running."""

from pathlib import Path

import pytest
from cell import Cell, objects_in, worst_error_m
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.editing import remove_object
from canoseg_ros.catalog.photos import find_photos
from canoseg_ros.srv import AddFace, Detect, RemoveObject


def test_parameters_change_live(cell):
    wanted = cell.posed().planes[0].object
    assert cell.set("segmentation", workspace_depth_m=[2, 3], max_tilt_deg=50).successful
    assert cell.set("registration", expected=[wanted]).successful
    result = cell.result()
    assert objects_in(result) == {wanted} and not any(plane.has_grasp for plane in result.planes)
    assert "workspace" in result.planes[0].no_grasp_reason
    cell.set("segmentation", workspace_depth_m=[0.0, 10.0], max_tilt_deg=60.0)
    cell.set("registration", expected=[""])
    assert len(objects_in(cell.result(that=lambda result: len(objects_in(result)) > 1))) > 1


@pytest.mark.parametrize(
    ("node", "values", "cause"),
    [
        ("registration", {"min_score": 2}, "from 0.0 to 1.0"),
        ("registration", {"track": "yes"}, "true or false"),
        ("registration", {"reliability": "fast"}, "choose from auto"),
        ("registration", {"expected": [7]}, "quote it"),
        ("segmentation", {"workspace_region": [0.5, 0.5]}, "left, top, right, bottom"),
        ("segmentation", {"cup_diameter_m": float("nan")}, "cup_diameter_m"),
        ("segmentation", {"device": "cpu"}, "read-only"),
    ],
)
def test_bad_values_are_refused_with_the_reason(cell, node, values, cause):
    result = cell.set(node, **values)
    assert not result.successful and cause in result.reason


@pytest.mark.parametrize("node", ["registration", "segmentation"])
def test_lifecycle(cell, node):
    assert cell.transition(node, "deactivate")
    with cell.streaming():
        cell.graph.wait_for_status(f"/canoseg/{node}", "inactive")
        response = cell.call(Detect, "detect", timeout_s=1.0)
    assert not response.success and ("inactive" in response.message or "not active" in response.message)
    again = Transition(id=Transition.TRANSITION_DEACTIVATE)
    assert not cell.call(ChangeState, f"{node}/change_state", transition=again).success
    assert all(cell.transition(node, step) for step in ("cleanup", "configure", "activate"))
    assert cell.posed().planes


def test_objects_come_and_go_while_results_continue(cell, sample, truth):
    name = cell.posed().planes[0].object
    photos = [photo for photo in find_photos(sample / "photos") if photo.object == name]
    seen = len(cell.planes)
    with cell.streaming():
        assert cell.call(RemoveObject, "remove_object", object=name).success
        assert name not in objects_in(cell.call(Detect, "detect", timeout_s=120.0).result)
        for photo in photos:
            size = {"width_mm": 1000 * photo.size_m[0], "height_mm": 1000 * photo.size_m[1]}
            assert cell.call(AddFace, "add_face", object=name, face=photo.face, path=str(photo.path), **size).success
        assert cell.call(Trigger, "reload_catalog").message == "the catalog has 24 faces"
    assert worst_error_m(cell.result(that=lambda result: name in objects_in(result)), truth) < 0.015
    assert all(len(result.planes) >= 3 for result in cell.planes[seen:])


def test_a_face_is_enrolled_from_the_live_frame(cell, truth):
    face = max((face for face in truth["0000.jpg"]["faces"] if face["face"] == "front"), key=lambda f: f["visible"])
    folder = cell.arguments["catalog"]
    stored = Catalog.open(folder).by_names[face["object"], "front"]
    size = {"width_mm": 1000 * stored.size_m[0], "height_mm": 1000 * stored.size_m[1]}
    corners = [value for corner in face["corners"] for value in corner]
    with cell.streaming():
        assert cell.call(RemoveObject, "remove_object", object=face["object"], face="front").success
        assert cell.call(AddFace, "add_face", object=face["object"], corners=corners, **size).success
    assert Catalog.open(folder).by_names[stored.names].photo_id != stored.photo_id
    result = cell.result(that=lambda result: any((plane.object, plane.face) == stored.names for plane in result.planes))
    assert worst_error_m(result, truth) < 0.015


@pytest.mark.parametrize(
    ("kind", "service", "fields", "cause"),
    [
        (AddFace, "add_face", {"object": "../outside", "path": "a.jpg"}, "cannot be a name"),
        (AddFace, "add_face", {"object": "tea", "face": "/outside", "path": "a.jpg"}, "cannot be a name"),
        (AddFace, "add_face", {"object": "tea", "path": "missing.jpg"}, "missing.jpg"),
        (AddFace, "add_face", {"object": "tea", "path": "a.jpg", "width_mm": 0.09, "height_mm": 0.2}, "4 to 3000 mm"),
        (AddFace, "add_face", {"object": "tea"}, "there is no live frame"),
        (RemoveObject, "remove_object", {"object": ".."}, "cannot be a name"),
        (RemoveObject, "remove_object", {"object": "tea"}, "has no tea"),
    ],
)
def test_a_bad_request_names_the_cause_and_writes_nothing(cell, kind, service, fields, cause):
    around = Path(cell.arguments["catalog"]).parent
    before = sorted(around.rglob("*"))
    response = cell.call(kind, service, **fields)
    assert not response.success and cause in response.message and sorted(around.rglob("*")) == before


def test_two_cameras_share_a_catalog_and_one_runs_on_simulated_time(graph, sample, own_catalog):
    left = Cell(graph, sample, "/left").start(own_catalog)
    right = Cell(graph, sample, "/cell/right").start(own_catalog, use_sim_time=True)
    first, second = sorted(objects_in(left.posed()))[:2]
    assert not right.planes and {first, second} <= objects_in(right.posed())

    assert left.call(RemoveObject, "remove_object", object=first).success
    remove_object(own_catalog, second)
    for cell in (left, right):
        assert cell.result(that=lambda result: not objects_in(result) & {first, second}).planes

    clock, seconds = graph.node.create_publisher(Clock, "/clock", 1), iter(range(1, 10**6))

    def simulated(header):
        header.stamp.sec, header.stamp.nanosec = next(seconds), 0
        clock.publish(Clock(clock=header.stamp))
        right.publish(header)

    with right.streaming(simulated):
        response = right.call(Detect, "detect", timeout_s=120.0)
    assert response.success and response.result.header.stamp.sec < 10**6
