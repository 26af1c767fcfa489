"""What a node says about itself, in its log and in diagnostics."""

import math
import statistics
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from canoseg_ros.errors import CanosegError

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
BRIEFLY_S = 3.0  # long enough for a single bad frame to reach a few diagnostics messages
RATE_WINDOW_S = 5.0


class Health:
    """Current problems, one per key, and figures about the frames. Any thread may use it."""

    def __init__(self, logger: Any) -> None:
        self.received = self.served = self.dropped = 0
        self.values: dict[str, str] = {}  # more figures for diagnostics
        self._logger = logger
        self._lock = threading.Lock()
        self._problems: dict[str, tuple[bytes, str, float]] = {}  # level, text, and when it lapses
        self._logged: dict[str, tuple[str, float]] = {}
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=256)  # when served, seconds taken, age

    def report(self, key: str, level: bytes, text: str, for_s: float = math.inf) -> None:
        """State a problem until it is cleared or lapses; empty text clears it. It is logged when it is news."""
        now = time.monotonic()
        with self._lock:
            if not text:
                self._problems.pop(key, None)
                return
            standing = self._problems.get(key, (OK, "", 0.0))[2] > now
            self._problems[key] = level, text, now + for_s
            said, when = self._logged.get(key, ("", -math.inf))
            if (said == text and standing) or now - when < 1:
                return
            self._logged[key] = text, now
        # rclpy allows one severity per line of code.
        if level == ERROR:
            self._logger.error(text)
        else:
            self._logger.warning(text)

    def clear(self, key: str) -> None:
        self.report(key, OK, "")

    @contextmanager
    def catching(self, key: str, for_s: float = math.inf) -> Iterator[None]:
        """Report whatever the block raises, and go on."""
        try:
            yield
        except Exception as error:
            self.report(key, ERROR, self.explain(error), for_s)

    def explain(self, error: Exception) -> str:
        """The cause for users. One that is not the input's fault also gets its traceback into the log."""
        if isinstance(error, CanosegError | OSError | ImportError):
            return str(error)
        self._logger.error("".join(traceback.format_exception(error)), throttle_duration_sec=30)
        return f"internal error: {error!r}"

    def count_served(self, taken_s: float, age_s: float) -> None:
        with self._lock:
            self.served += 1
            self._recent.append((time.monotonic(), taken_s, age_s))

    def problems(self) -> list[tuple[bytes, str]]:
        """Levels and texts, the worst first."""
        with self._lock:
            standing = [(level, text) for level, text, until in self._problems.values() if until > time.monotonic()]
        return sorted(standing, key=lambda problem: problem[0], reverse=True)

    def status(self, name: str, state: str) -> DiagnosticStatus:
        now = time.monotonic()
        with self._lock:
            recent = [frame for frame in self._recent if frame[0] > now - RATE_WINDOW_S]
        span_s = recent[-1][0] - recent[0][0] if recent else 0
        figures = {"state": state, "received": self.received, "served": self.served, "dropped": self.dropped}
        figures["rate_hz"] = f"{(len(recent) - 1) / span_s if span_s else len(recent) / RATE_WINDOW_S:.1f}"
        if recent:
            figures["processing_ms"] = f"{1000 * statistics.median(frame[1] for frame in recent):.1f}"
            figures["latency_ms"] = f"{1000 * statistics.median(frame[2] for frame in recent):.1f}"
        problems = self.problems()
        texts = [text for _, text in problems]
        return DiagnosticStatus(
            name=name,
            hardware_id="none",
            level=problems[0][0] if problems else OK,
            message="; ".join(texts if texts and state == "active" else [state, *texts]),
            values=[KeyValue(key=key, value=str(value)) for key, value in (figures | self.values).items()],
        )
