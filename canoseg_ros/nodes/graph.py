"""A private ROS graph for the demo, tests and benchmarks: the installed nodes, and one more to reach them."""

import os
import random
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import rclpy
import yaml
from ament_index_python.packages import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from filelock import FileLock, Timeout
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from canoseg_ros.errors import CanosegError
from canoseg_ros.nodes.table import PACKAGE, Entry, entries

T = TypeVar("T")

PATIENCE_S = 240.0  # a first start compiles kernels, perhaps on a busy machine
# Off, because the ROS wheels lack their packages.
WITHOUT_EXTRAS = {"segmentation": {"publish_tf": False, "publish_detections": False}}


def executable(name: str) -> Path:
    return Path(get_package_prefix(PACKAGE), "lib", PACKAGE, name)


def keep_to_this_host() -> None:
    """Make DDS discovery stay on this host, here and in child processes, so that no real robot hears it."""
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


@dataclass(frozen=True)
class Process:
    """A child process and the file that holds its output."""

    name: str
    popen: "subprocess.Popen[bytes]"
    log_path: Path

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def interrupt(self) -> None:
        """Press Ctrl-C, which reaches the process's own children too."""
        self._signal(signal.SIGINT)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self.popen.wait()

    def _signal(self, number: int) -> None:
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, number)


class Graph:
    """Has a DDS domain to itself. Use it in a `with` block, which ends every process that it started."""

    def __init__(self) -> None:
        self.processes: list[Process] = []
        self.statuses: dict[str, Any] = {}  # each node's last DiagnosticStatus, by its full name
        self._cleanup = ExitStack()
        self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="canoseg-")))
        self._clients: dict[str, Any] = {}
        self._closing = threading.Event()
        keep_to_this_host()
        self.domain = self._claim_domain()
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, domain_id=self.domain, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("observer", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)
        self._spinner = threading.Thread(target=self._spin, daemon=True)
        self._spinner.start()

    def __enter__(self) -> "Graph":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.interrupt()
        for process in self.processes:
            with suppress(subprocess.TimeoutExpired):
                process.popen.wait(10)
            process.kill()
        self._closing.set()
        self._spinner.join()
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()
        self._cleanup.close()

    def run(self, name: str, command: Sequence[Path | str], environment: Mapping[str, str] = {}) -> Process:
        """Start any command in this graph's domain."""
        log_path = self._folder / f"{len(self.processes)}.log"
        ours = {"ROS_DOMAIN_ID": str(self.domain), "ROS_LOG_DIR": str(self._folder), "PYTHONUNBUFFERED": "1"}
        with log_path.open("wb") as log:
            popen = subprocess.Popen(
                command, env={**os.environ, **ours, **environment}, stdout=log, stderr=log, start_new_session=True
            )
        self.processes.append(Process(name, popen, log_path))
        return self.processes[-1]

    def command(self, entry: Entry, parameters: Mapping[str, Any] = {}) -> list[Path | str]:
        """The command line of a row of the table, with some parameters changed."""
        values = {**entry.parameters, **WITHOUT_EXTRAS.get(entry.name, {}), **parameters}
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".yaml", dir=self._folder, delete=False) as file:
            section = {f"{entry.namespace.rstrip('/')}/{entry.name}": {"ros__parameters": values}}
            yaml.safe_dump(section, file, allow_unicode=True)
        files = [word for path in (*entry.parameter_files, file.name) for word in ("--params-file", str(path))]
        return [executable(entry.name), "--ros-args", "-r", f"__ns:={entry.namespace}", *files]

    def start_entry(self, entry: Entry, parameters: Mapping[str, Any] = {}) -> Process:
        return self.run(entry.name, self.command(entry, parameters), entry.environment)

    def start(self, name: str, parameters: Mapping[str, Any] = {}, **arguments: object) -> Process:
        """Start one node as the launch file would with these arguments."""
        table = entries({argument: str(value) for argument, value in arguments.items()})
        return self.start_entry(next(entry for entry in table if entry.name == name), parameters)

    def listen(self, kind: type, topic: str) -> list[Any]:
        """A list that grows by each message on the topic."""
        heard: list[Any] = []
        self.node.create_subscription(kind, topic, heard.append, 20)
        return heard

    def call(self, kind: Any, service: str, **request: Any) -> Any:
        """Call a service, and wait for its response."""
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        self.wait(self._clients[service].service_is_ready, f"the service {service}")
        future = self._clients[service].call_async(kind.Request(**request))
        self.wait(future.done, f"an answer from {service}")
        return future.result()

    def wait(self, condition: Callable[[], T | None], what: str = "a condition", timeout_s: float = PATIENCE_S) -> T:
        """The condition's first true value. Fails at once if a process fails, and then shows every log."""
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            failed = [p.name for p in self.processes if p.popen.poll() not in (None, 0, -signal.SIGKILL)]
            if failed or time.monotonic() > deadline:
                cause = f"{failed[0]} failed" if failed else f"{timeout_s:g} s passed"
                logs = "".join(f"\n--- {process.name}\n{process.log[-3000:]}" for process in self.processes)
                raise CanosegError(f"{cause} while waiting for {what}{logs}")
            time.sleep(0.02)
        return value

    def wait_for_status(self, node: str, text: str) -> Any:
        """Wait until a node, given by its full name, has `text` in its diagnostic message."""
        self.statuses.pop(node, None)
        return self.wait(
            lambda: status if (status := self.statuses.get(node)) and text in status.message else None,
            f"{node} to say {text!r}",
        )

    def _claim_domain(self) -> int:
        users = os.environ.get("ROS_DOMAIN_ID")
        for domain in random.SystemRandom().sample(range(50, 100), 50):
            if str(domain) != users:
                with suppress(Timeout, PermissionError):
                    lock = FileLock(Path(tempfile.gettempdir(), f"canoseg-domain-{domain}.lock"), timeout=0)
                    self._cleanup.enter_context(lock)
                    return domain
        raise CanosegError("every DDS domain from 50 to 99 is taken")

    def _on_diagnostics(self, array: Any) -> None:
        self.statuses.update({status.name: status for status in array.status})

    def _spin(self) -> None:
        while not self._closing.is_set():
            self.executor.spin_once(timeout_sec=0.1)
