"""What the nodes share: lifecycle, parameters, diagnostics, and serving only the newest frame.

Three threads. The executor only receives and answers, so it never stalls. The worker runs `load` and `process`.
The background thread runs slow requests one after another, while frames go on being served.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ClassVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future

from canoseg_ros.frames.messages import stamp_s
from canoseg_ros.nodes.health import BRIEFLY_S, WARN, Health
from canoseg_ros.nodes.parameters import Parameters
from canoseg_ros.nodes.settings import NodeSettings
from canoseg_ros.settings import Settings

TICK_S = 0.2
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class FrameNode(LifecycleNode):
    """Configuring runs `load` until it works. While active, `process` gets the newest of what is `submit`ted."""

    DEFAULTS: ClassVar[tuple[Settings, ...]]  # one parameter per field; must hold a NodeSettings
    FIXED: ClassVar[tuple[str, ...]] = ("autostart", "device")  # cannot be changed while running
    RETRY_S: ClassVar[float] = 1.0  # between attempts to load

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.health = Health(self.get_logger())
        self.settings = Parameters(self, self.DEFAULTS, self.FIXED)
        if self.settings.ignored:
            self.get_logger().warning(f"not parameters of this node, so ignored: {', '.join(self.settings.ignored)}")
        self.active = self.loaded = False
        self.background = ThreadPoolExecutor(1, "background")
        self.requests = ReentrantCallbackGroup()  # or a waiting coroutine would hold up every other callback
        self._newest: Any = None
        self._changed = threading.Condition()
        self._worker = ThreadPoolExecutor(1, "worker")
        self._stop = threading.Event()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._status = self.create_publisher(DiagnosticStatus, "~/status", LATCHED)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self._ticks: list[Callable[[], None]] = []
        self._change_state = self._service_change_state.callback
        self._service_change_state.callback = self._change_state_if_allowed
        self.create_timer(TICK_S, self._tick, clock=self._steady)
        self.create_timer(1.0, self._publish_diagnostics, clock=self._steady)

    def load(self) -> None:
        """Get ready for frames, or raise a CanosegError that says what is lacking."""

    def unload(self) -> None:
        """Free what `load` took."""

    def process(self, item: Any) -> None:
        """Serve one frame. What it raises is reported, and the next frame is served."""
        raise NotImplementedError

    def submit(self, item: Any) -> None:
        """Offer a frame, as anything with a `header`. It takes the place of one that is still waiting."""
        with self._changed:
            self.health.received += 1
            self.health.dropped += self.loaded and self._newest is not None
            self._newest = item
            self._changed.notify()

    def output(self, kind: type, topic: str, depth: int = 5) -> Publisher:
        """A reliable publisher that is silent unless the node is active."""
        return self.create_lifecycle_publisher(kind, topic, depth)

    def every_tick(self, callback: Callable[[], None]) -> None:
        """Call it on the executor a few times a second, in every state."""
        self._ticks.append(callback)

    def serve(self, kind: type, name: str, handle: Callable[[Any], str]) -> None:
        """A service with `success` and `message`. `handle` runs in the background, and raises to fail."""

        async def answer(request: Any, response: Any) -> Any:
            finished = Future()

            def run() -> None:
                try:
                    response.message, response.success = handle(request), True
                except Exception as error:
                    response.message = self.health.explain(error)
                self.finish(finished, response)

            self.background.submit(run)
            return await finished

        self.create_service(kind, name, answer, callback_group=self.requests)

    def finish(self, future: Future, result: Any) -> None:
        """Resume, from any thread, the coroutine that awaits `future`."""
        assert self.executor
        self.executor.create_task(future.set_result, result)

    def now_s(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def _change_state_if_allowed(self, request: Any, response: Any) -> Any:
        """On a transition that the state does not allow, rclpy raises and leaves the caller waiting."""
        with suppress(RuntimeError):
            return self._change_state(request, response)
        return response

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop = threading.Event()
        self._worker.submit(self._work, self._stop)
        return super().on_configure(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        result = super().on_activate(state)
        self.active = True
        self._tick()
        return result

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._pause()
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop()
        return super().on_cleanup(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop()
        return super().on_shutdown(state)

    def stop(self) -> None:
        """End the worker after its current frame."""
        self._stop.set()
        self._pause()

    def destroy_node(self) -> None:
        self.stop()
        super().destroy_node()
        # rclpy leaves this, and with it the DDS participant and its shared memory.
        self._state_machine.destroy_when_not_in_use()

    def _pause(self) -> None:
        with self._changed:
            self.active, self._newest = False, None
        self._tick()

    def _work(self, stop: threading.Event) -> None:
        self.health.report("load", WARN, "starting; the first start on a machine takes longer")
        while not (self.loaded or stop.is_set()):
            with self.health.catching("load"):
                self.load()
                self.loaded = True
                self.get_logger().info("ready")
            stop.wait(0 if self.loaded else self.RETRY_S)
        self.health.clear("load")
        while not stop.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._newest is not None, TICK_S)
                item, self._newest = self._newest, None
            if item is None or not self.active:
                continue
            start = time.monotonic()
            with self.health.catching("frame", BRIEFLY_S):
                self.process(item)
                self.health.count_served(time.monotonic() - start, self.now_s() - stamp_s(item))
            while (rate_hz := self.settings[NodeSettings].max_rate_hz) and not stop.is_set():
                if (left_s := start + 1 / rate_hz - time.monotonic()) <= 0:
                    break
                stop.wait(min(left_s, TICK_S))
        self.loaded = False
        self.unload()

    def _tick(self) -> None:
        for callback in self._ticks:
            with self.health.catching(callback.__qualname__, BRIEFLY_S):
                callback()

    def _publish_diagnostics(self) -> None:
        name = f"{self.get_namespace().rstrip('/')}/{self.get_name()}"
        status = self.health.status(name, self._state_machine.current_state[1])
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)
        self._status.publish(status)
