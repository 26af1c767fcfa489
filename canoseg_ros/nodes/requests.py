"""The `detect` service: a result from a frame that was taken after the call."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.task import Future
from rclpy.time import Time

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.photos import known_objects
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.messages import stamp_s
from canoseg_ros.msg import PlaneArray
from canoseg_ros.nodes.base import LATCHED, FrameNode
from canoseg_ros.srv import Detect

LONGEST_WAIT_S = 600.0


@dataclass(eq=False)
class _Call:
    made_s: float  # by the node's clock
    deadline_s: float  # by the steady clock
    answer: Future = field(default_factory=Future)  # a PlaneArray and its catalog, or None
    behind_s: float = 0.0  # how far before its arrival the last refused frame was stamped


class DetectService:
    """Calls wait as coroutines, so any number can be open while frames go on being served."""

    def __init__(self, node: FrameNode) -> None:
        self._node = node
        self._calls: list[_Call] = []
        self._lock = threading.Lock()
        self._upstream = ""
        node.create_service(Detect, "detect", self._answer, callback_group=node.requests)
        node.create_subscription(DiagnosticStatus, "registration/status", self._on_upstream, LATCHED)
        node.every_tick(lambda: self._settle(lambda call: time.monotonic() > call.deadline_s, None))

    def offer(self, result: Any, received: Any, catalog: Catalog) -> None:
        """Answer the calls that this frame is new enough for."""
        # The stamp is when it was taken. Its arrival guards against a camera whose clock is ahead, or unset.
        received_s = Time.from_msg(received).nanoseconds * 1e-9
        taken_s = min(stamp_s(result) or received_s, received_s)

        def fresh(call: _Call) -> bool:
            call.behind_s = received_s - taken_s
            return bool(taken_s > call.made_s)

        self._settle(fresh, (result, catalog))

    def _settle(self, due: Callable[[_Call], bool], answer: Any) -> None:
        with self._lock:
            for call in [call for call in self._calls if due(call)]:
                self._calls.remove(call)
                self._node.finish(call.answer, answer)

    async def _answer(self, request: Any, response: Any) -> Any:
        try:
            if not self._node.active:
                raise CanosegError("the segmentation node is not active")
            if not 0 < request.timeout_s <= LONGEST_WAIT_S:
                raise CanosegError(f"timeout_s is {request.timeout_s:g}; it must be above 0, up to {LONGEST_WAIT_S:g}")
            call = _Call(self._node.now_s(), time.monotonic() + request.timeout_s)
            with self._lock:
                self._calls.append(call)
            if (answer := await call.answer) is None:
                raise CanosegError(f"no new result within {request.timeout_s:g} s: {self._cause(call)}")
            result, catalog = answer
            wanted = known_objects(request.objects, catalog.by_object)
        except CanosegError as error:
            response.message = str(error)
            return response
        response.success = True
        response.result = PlaneArray(
            header=result.header,
            frame_width=result.frame_width,
            frame_height=result.frame_height,
            planes=[plane for plane in result.planes if not wanted or plane.object in wanted],
        )
        return response

    def _cause(self, call: _Call) -> str:
        if not self._node.count_publishers(self._node.resolve_topic_name("registered_frame")):
            return "the registration node is not running"
        if call.behind_s > 1:
            return (
                f"frames are stamped {call.behind_s:.1f} s before they arrive; "
                "synchronise the camera's clock, or set use_sim_time for a bag"
            )
        causes = [self._upstream, *(text for _, text in self._node.health.problems())]
        return "; ".join(filter(None, causes)) or "the nodes need longer than that for a frame"

    def _on_upstream(self, status: Any) -> None:
        self._upstream = "" if status.message == "active" else f"registration: {status.message}"
