"""A subscription that follows its publisher."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from canoseg_ros.nodes.base import FrameNode
from canoseg_ros.nodes.health import ERROR, WARN

QUEUE = 3
SILENCE_S = 3.0


class Following:
    """Takes its type and QoS from the publisher, and says why when nothing arrives.

    No fixed QoS will do: best effort loses most large images, and reliable hears nothing from a best-effort camera.
    """

    def __init__(
        self, node: FrameNode, role: str, kinds: Sequence[type], callback: Callable[[Any], None], steady: bool = True
    ) -> None:
        """A topic that is not `steady` may be sent only once, so what its publisher has kept is asked for."""
        self.topic = ""
        self.has_publisher = False
        self.heard_s: float | None = None
        self._since_s = self._followed_s = time.monotonic()
        self._node, self._role, self._kinds, self._callback, self._steady = node, role, kinds, callback, steady
        self._subscription: Any = None
        self._plan: tuple[Any, ...] = ()

    def follow(self, topic: str, reliability: str = "auto") -> None:
        """Call this at every tick, with the topic's full name, or with an empty one to unsubscribe."""
        now = time.monotonic()
        if topic != self.topic:
            self.topic, self.heard_s, self._since_s = topic, None, now
        if now - self._followed_s > SILENCE_S / 2:  # this process was held up, which is not the publisher's fault
            self._since_s = now
        self._followed_s = now
        publishers = self._node.get_publishers_info_by_topic(topic) if topic else []
        self.has_publisher = bool(publishers)
        types = {publisher.topic_type.rpartition("/")[2] for publisher in publishers}
        kind = next((kind for kind in self._kinds if kind.__name__ in types), None)
        offered = [publisher.qos_profile for publisher in publishers]
        lossy = any(qos.reliability == ReliabilityPolicy.BEST_EFFORT for qos in offered)
        latched = bool(offered) and all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offered)
        reliable = not lossy if reliability == "auto" else reliability == "reliable"
        if kind or self._plan[:1] != (topic,):  # while the publisher is away, the last choice stands
            guess = self._kinds[-1 if "compressed" in topic else 0]
            self._subscribe(topic, kind or guess, reliable, latched and not self._steady)

        level, problem = WARN, ""
        if types and not kind:
            wanted = " or ".join(kind.__name__ for kind in self._kinds)
            level, problem = ERROR, f"{topic} carries {min(types)}, and {self._role} must be {wanted}"
        elif topic and now - max(self.heard_s or 0, self._since_s) > SILENCE_S:
            if lossy and reliable:
                level, problem = ERROR, f"{topic} is best effort, but the parameter reliability is 'reliable'"
            elif not publishers and (self._steady or self.heard_s is None):
                problem = f"waiting for {self._role}: nobody publishes {topic}"
            elif self._steady or self.heard_s is None:
                hint = "; it is best effort, which loses large images" if lossy and self._steady else ""
                problem = f"waiting for {self._role}: {topic} has a publisher, but is silent{hint}"
        self._node.health.report(self._role, level, problem)

    def _subscribe(self, topic: str, kind: type, reliable: bool, latched: bool) -> None:
        if self._plan == (topic, kind, reliable, latched):
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription, self._plan = None, ()
        if topic:
            qos = QoSProfile(
                depth=QUEUE,
                reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
            )
            self._subscription = self._node.create_subscription(kind, topic, self._hear, qos)
        self._plan = topic, kind, reliable, latched

    def _hear(self, message: Any) -> None:
        self.heard_s = time.monotonic()
        self._callback(message)
