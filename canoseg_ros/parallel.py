"""One pool of threads for all picking work, and the compiled kernels that run on it without the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import cv2
import numba
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

WORKERS = min(len(os.sched_getaffinity(0)), 16)
_POOL = ThreadPoolExecutor(WORKERS, "canoseg")
_libraries = cache(ThreadpoolController)


def kernel(function: F) -> F:
    """Compile with Numba at the first call on a machine, and keep the result on disk."""
    return cast(F, numba.njit(function, cache=True, nogil=True, fastmath=True, error_model="numpy"))


def inline(function: F) -> F:
    """A part of kernels. The disk cache watches only a kernel's own file: after changing a part elsewhere, touch it."""
    return cast(F, numba.njit(function, inline="always", fastmath=True, error_model="numpy"))


def each(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on the pool. Few jobs wait at a time, so a long list does not hold up another thread's.

    The function must not call `each` itself.
    """
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(_POOL.submit(function, item))
            if len(waiting) >= 4 * WORKERS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:  # after an error, nothing goes on writing
        wait([job for job in waiting if not job.cancel()])


def together(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map` for the few short jobs of one frame, in the order given, so put the longest first.

    The caller works too: it waits for no thread to wake, nor for a pool that is busy with something else.
    """
    jobs, results = list(enumerate(items)), dict[int, R]()
    waiting = iter(jobs)

    def work() -> None:
        for number, item in waiting:
            results[number] = function(item)

    helpers = [_POOL.submit(work) for _ in range(min(WORKERS, len(jobs)) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[number] for number, _ in jobs]


@contextmanager
def pool_only() -> Iterator[None]:
    """Keep BLAS and OpenCV to the calling thread: their workers spin after each call, on cores that the pool needs."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        if threads > 1:  # else another thread is in here, and restores it
            cv2.setNumThreads(threads)
