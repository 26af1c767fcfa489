"""What the benchmarks outside ROS share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import TypeVar

T = TypeVar("T")
CANOSEG = Path(sys.executable).with_name("canoseg")


def run(*words: object) -> tuple[float, float, str]:
    """Seconds, peak resident megabytes and output of a command."""
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in words], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, words))}")
    return round(time.perf_counter() - start, 2), round(usage.ru_maxrss / 1024), output


def median_ms(function: Callable[[T], object], items: Iterable[T]) -> float:
    times = []
    for item in items:
        start = time.perf_counter()
        function(item)
        times.append(time.perf_counter() - start)
    return round(1000 * median(times), 1)
