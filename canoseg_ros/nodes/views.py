"""Planes in the standard messages that RViz, tf2 and MoveIt users expect."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Transform, TransformStamped
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.frames.overlay import colour_of
from canoseg_ros.nodes.conversions import label_of, pose_message, vector_message
from canoseg_ros.results import Plane, Pose, Registration, RunnerUp

THIN_M = 0.002  # the thickness given to a box whose own is unknown
ARROW_M = 0.06
MARKER_LIFE_S = 3


def labels_image(shape: tuple[int, int], planes: Sequence[Plane]) -> Array:
    labels = np.zeros(shape, np.uint16)
    for plane in reversed(planes):
        labels[plane.mask.window][plane.mask.pixels] = label_of(plane)
    return labels


def moved(pose: Pose, along_z_m: float) -> Pose:
    x, y, z, w = pose.orientation
    z_axis: Floats = np.array([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)])
    return Pose(tuple(pose.position + along_z_m * z_axis), pose.orientation)


def markers_message(planes: Sequence[Plane], header: Any) -> MarkerArray:
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for plane in planes:
        if not (plane.pose and plane.size_m):
            continue
        found = plane.registration
        blue, green, red = (channel / 255 for channel in colour_of(found.id))
        parts: list[tuple[str, int, Sequence[float], dict[str, Any]]] = [
            ("faces", Marker.CUBE, (*plane.size_m, THIN_M), {"pose": pose_message(plane.pose)}),
            (
                "names",
                Marker.TEXT_VIEW_FACING,
                (0.006, 0, 0.015),
                {"pose": pose_message(moved(plane.pose, ARROW_M + 0.01)), "text": found.object},
            ),
        ]
        if plane.grasp and (grasp := plane.grasp.pose):
            ends: list[Point] = [pose_message(end).position for end in (moved(grasp, -ARROW_M), grasp)]
            parts.append(("grasps", Marker.ARROW, (0.005, 0.012, 0.015), {"points": ends}))
        markers += [
            Marker(
                header=header,
                ns=group,
                id=label_of(plane),
                type=kind,
                scale=vector_message(scale),
                color=ColorRGBA(r=red, g=green, b=blue, a=0.6 if group == "faces" else 1.0),
                lifetime=Duration(seconds=MARKER_LIFE_S).to_msg(),
                **more,
            )
            for group, kind, scale, more in parts
        ]
    return MarkerArray(markers=markers)


class FrameNames:
    """TF names for tracked faces. Numbers are reused, because a tf2 listener never forgets a name."""

    def __init__(self, namespace: str) -> None:
        self._prefix = f"{namespace.strip('/')}/face_".lstrip("/")
        self._numbers: dict[int, int] = {}

    def assign(self, planes: Sequence[Plane]) -> dict[int, str]:
        """Id -> name, for the planes with a pose. A face keeps its name for as long as it is in every result."""
        before = self._numbers
        free = (number for number in count(1) if number not in before.values())
        ids = [plane.registration.id for plane in planes if plane.pose]
        self._numbers = {face_id: before.get(face_id) or next(free) for face_id in ids}
        return {face_id: f"{self._prefix}{number}" for face_id, number in self._numbers.items()}


def transforms(planes: Sequence[Plane], names: Mapping[int, str], header: Any) -> list[TransformStamped]:
    return [
        TransformStamped(
            header=header,
            child_frame_id=names[plane.registration.id],
            transform=Transform(
                translation=vector_message(plane.pose.position), rotation=pose_message(plane.pose).orientation
            ),
        )
        for plane in planes
        if plane.pose
    ]


def collision_boxes(planes: Sequence[Plane]) -> list[tuple[Plane, Pose, tuple[float, float, float]]]:
    """Per physical box: its best face, the box's centre with that face's axes, and the box's size."""
    boxes = {}
    for plane in planes:
        if plane.pose and plane.size_m and plane.box not in boxes:
            thickness_m = plane.thickness_m or THIN_M
            boxes[plane.box] = plane, moved(plane.pose, -thickness_m / 2), (*plane.size_m, thickness_m)
    return list(boxes.values())


def detections_message(planes: Sequence[Plane], header: Any) -> Any:
    import vision_msgs.msg as vision

    message = vision.Detection3DArray(header=header)
    for plane, centre, size_m in collision_boxes(planes):
        box = vision.BoundingBox3D(center=pose_message(centre), size=vector_message(size_m))
        detection = vision.Detection3D(header=header, id=str(plane.registration.id), bbox=box)
        found = plane.registration
        ranked: list[Registration | RunnerUp] = [found, found.runner_up] if found.runner_up else [found]
        for named in ranked:
            result = vision.ObjectHypothesisWithPose()
            result.hypothesis.class_id, result.hypothesis.score = named.object, float(named.score)
            result.pose.pose = box.center
            detection.results.append(result)
        message.detections.append(detection)
    return message
