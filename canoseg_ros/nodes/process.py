"""A node as a process. Nothing heavy is imported before Ctrl-C is taken care of."""

import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

from canoseg_ros.errors import CanosegError


def on_interrupt(handler: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)  # type: ignore[arg-type]


def node_class(name: str) -> type:
    """`nodes/change_detection.py` holds `ChangeDetectionNode`, and so on."""
    found: type = getattr(import_module(f"canoseg_ros.nodes.{name}"), name.title().replace("_", "") + "Node")
    return found


def main(name: str) -> NoReturn:
    """Run a node until SIGINT or SIGTERM."""
    on_interrupt(lambda *_: os._exit(0))
    try:
        _spin(name)
    except CanosegError as error:
        sys.exit(f"{name}: error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"{name}: error: {error} in {sys.executable}; see docs/install.md")
    # The worker may be in the middle of a long job. Every write is atomic, so nothing needs waiting for.
    sys.stdout.flush()
    os._exit(0)


def _spin(name: str) -> None:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from canoseg_ros.nodes.health import BRIEFLY_S
    from canoseg_ros.nodes.settings import NodeSettings

    kind = node_class(name)
    interrupts: list[int] = []
    on_interrupt(lambda number, _: interrupts.append(number))
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise CanosegError(f"cannot use the arguments or parameter files: {error}") from error
    node, executor = kind(), SingleThreadedExecutor()
    executor.add_node(node)
    if node.settings[NodeSettings].autostart:
        node.trigger_configure()
        node.trigger_activate()
    while not interrupts:
        with node.health.catching("executor", BRIEFLY_S):
            executor.spin_once()
    node.health.report = node.health.explain = lambda *_: ""  # the worker's calls fail from here on
    node.destroy_node()
    rclpy.try_shutdown()
