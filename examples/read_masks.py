#!/usr/bin/env python3
"""Read each face's mask with cv_bridge: `ros2 run canoseg_ros read_masks.py`.

cv_bridge needs the NumPy that it was built for, which is NumPy 1 on Humble and Jazzy.
"""

import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node

from canoseg_ros.msg import PlaneArray


def show(result: PlaneArray) -> None:
    for plane in result.planes:
        # A mask travels as the crop that holds it. Paste it to get one of the frame's size.
        crop = CvBridge().imgmsg_to_cv2(plane.mask.crop, "mono8")
        mask = np.zeros((result.frame_height, result.frame_width), np.uint8)
        mask[plane.mask.top : plane.mask.top + crop.shape[0], plane.mask.left : plane.mask.left + crop.shape[1]] = crop
        print(f"{plane.object}/{plane.face}: {np.count_nonzero(mask)} pixels, {plane.visible:.0%} visible", flush=True)


def main() -> None:
    rclpy.init()
    try:
        node = Node("read_masks", namespace="canoseg")
        node.create_subscription(PlaneArray, "planes", show, 1)
        rclpy.spin(node)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
