"""One pool of threads for all picking work, and the compiled kernels that run on it without the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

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


@contextmanager
def pool_only() -> Iterator[None]:
    """Keep BLAS to the calling thread: its own workers spin after each product, on the cores that the pool needs."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield
