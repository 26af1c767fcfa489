"""Arrays and results as messages, and back. rclpy does not check numbers, so each is cast to its Python type."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import geometry_msgs.msg as geometry
import numpy as np
from sensor_msgs.msg import Image

from canoseg_ros import msg
from canoseg_ros.arrays import Array
from canoseg_ros.results import Mask, Plane, Pose, Registration, RunnerUp

NO_POSE = "there is no pose: it needs CameraInfo, and the face's size or depth"


def image_message(pixels: Array, encoding: str, header: Any) -> Image:
    """An Image of pixels that already have the layout and type of `encoding`."""
    pixels = np.ascontiguousarray(pixels)
    height, width = pixels.shape[:2]
    message = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[:1].nbytes)
    message.data.frombytes(pixels.reshape(-1).view(np.uint8))  # assigning would check each byte
    return message


def mask_message(mask: Mask, header: Any) -> Any:
    crop = image_message(mask.pixels * np.uint8(255), "mono8", header)
    return msg.Mask(left=int(mask.left), top=int(mask.top), crop=crop)


def pose_message(pose: Pose) -> geometry.Pose:
    return geometry.Pose(
        position=geometry.Point(**_named(pose.position)), orientation=geometry.Quaternion(**_named(pose.orientation))
    )


def vector_message(values: Sequence[float]) -> geometry.Vector3:
    return geometry.Vector3(**_named(values))


def _named(values: Sequence[float]) -> dict[str, float]:
    return dict(zip("xyzw", map(float, values), strict=False))


def _identity(found: Registration) -> dict[str, Any]:
    name, face, score = astuple(found.runner_up) if found.runner_up else ("", "", 0)
    return {
        "id": int(found.id),
        "object": found.object,
        "face": found.face,
        "score": float(found.score),
        "runner_up": msg.RunnerUp(object=name, face=face, score=float(score)),
        "ambiguous": bool(found.ambiguous),
    }


def registration_message(found: Registration) -> Any:
    message = msg.Registration(
        **_identity(found),
        homography=found.homography.astype(np.float64).ravel(),
        corners=found.corners.astype(np.float32).ravel(),
    )
    message.photo_keypoints.frombytes(found.photo_keypoints.astype(np.float32).tobytes())
    message.frame_keypoints.frombytes(found.frame_keypoints.astype(np.float32).tobytes())
    return message


def registration_from(message: Any) -> Registration:
    second = message.runner_up
    return Registration(
        id=message.id,
        object=message.object,
        face=message.face,
        score=message.score,
        runner_up=RunnerUp(second.object, second.face, second.score) if second.object else None,
        ambiguous=message.ambiguous,
        homography=np.array(message.homography, float).reshape(3, 3),
        corners=np.array(message.corners, float).reshape(4, 2),
        photo_keypoints=np.array(message.photo_keypoints, float).reshape(-1, 2),
        frame_keypoints=np.array(message.frame_keypoints, float).reshape(-1, 2),
    )


def label_of(plane: Plane) -> int:
    return (int(plane.registration.id) - 1) % 65535 + 1


def plane_message(plane: Plane, header: Any, tf_frame: str = "") -> Any:
    width_m, height_m = plane.size_m or (0, 0)
    message = msg.Plane(
        **_identity(plane.registration),
        box=int(plane.box),
        mask=mask_message(plane.mask, header),
        label=label_of(plane),
        visible=float(plane.visible),
        provisional=bool(plane.provisional),
        width_m=float(width_m),
        height_m=float(height_m),
        thickness_m=float(plane.thickness_m or 0),
        tf_frame=tf_frame,
        no_grasp_reason=plane.no_grasp_reason,
        warning=plane.warning,
    )
    if plane.pose:
        message.has_pose, message.pose = True, pose_message(plane.pose)
    if grasp := plane.grasp:
        message.has_grasp_pixel, message.grasp_pixel = True, np.array(grasp.pixel, np.float32)
        if grasp.pose:
            message.has_grasp, message.grasp = True, pose_message(grasp.pose)
            message.clearance_m = float(grasp.clearance_m or 0)
        else:
            message.no_grasp_reason = NO_POSE
    return message
