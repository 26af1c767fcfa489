#!/usr/bin/env python3
"""Where a grasp planner starts: choose the next pick and print it.

    ros2 run canoseg_ros grasp_planner.py                        from every result on `planes`
    ros2 run canoseg_ros grasp_planner.py --request [OBJECT...]  once, from a frame taken after the call

Ask on request when the arm passes under the camera: a streamed result may be older than the last move.
"""

import argparse
import sys

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.utilities import remove_ros_args

from canoseg_ros.msg import PlaneArray
from canoseg_ros.srv import Detect


def plan(result: PlaneArray) -> None:
    # Planes come best first, so the first one with a grasp and a sure name is the pick.
    candidates = [plane for plane in result.planes if plane.has_grasp and not plane.ambiguous]
    if not candidates:
        reasons = [f"{plane.object}: {plane.no_grasp_reason or 'ambiguous'}" for plane in result.planes]
        print(f"nothing to pick ({'; '.join(reasons) or 'no known face in view'})", flush=True)
        return
    # A real planner moves `pick.grasp` to its own frame with tf2, at `result.header.stamp`, and approaches along z.
    pick, at = candidates[0], candidates[0].grasp.position
    print(
        f"pick {pick.object}/{pick.face} (id {pick.id}, best of {len(candidates)}) "
        f"at ({at.x:.3f}, {at.y:.3f}, {at.z:.3f}) m in {result.header.frame_id}, "
        f"{1000 * pick.clearance_m:.0f} mm clear",
        flush=True,
    )


def request_once(node: Node, objects: list[str]) -> None:
    client = node.create_client(Detect, "detect")
    if not client.wait_for_service(timeout_sec=30):
        sys.exit("the segmentation node is not running")
    future = client.call_async(Detect.Request(objects=objects, timeout_s=10.0))
    rclpy.spin_until_future_complete(node, future, timeout_sec=15)
    response = future.result()
    if not (response and response.success):
        sys.exit(response.message if response else "the segmentation node did not answer")
    plan(response.result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--request", nargs="*", metavar="OBJECT")
    args = parser.parse_args(remove_ros_args()[1:])
    rclpy.init()
    try:
        node = Node("grasp_planner", namespace="canoseg")
        if args.request is None:
            node.create_subscription(PlaneArray, "planes", plan, 1)
            rclpy.spin(node)
        else:
            request_once(node, args.request)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
