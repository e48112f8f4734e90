"""Threads that cannot change a result: work is cut up and merged in a fixed order."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from fcm_cli.core.arrays import CACHE_CELLS
from fcm_cli.core.events import OnProgress, ignore
from fcm_cli.core.machine import usable_cores

T = TypeVar("T")
R = TypeVar("R")

# The pool's own threads see the default, so nested work runs in place and cannot deadlock.
_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> Any:
    """Looking for them takes milliseconds, and only an import can have loaded another."""
    return ThreadpoolController()


def _limit_blas() -> Any:
    return _libraries(len(sys.modules)).limit(limits=1)


class _OneBlasThread:
    """BLAS's limit holds for the whole process, so the last caller to leave puts it back."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.callers = 0
        self.limits: list[Any] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.callers:
                self.limits.append(_limit_blas())
            self.callers += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.callers -= 1
            while self.limits and not self.callers:
                self.limits.pop().restore_original_limits()


_one_blas_thread = _OneBlasThread()


def hold_loaded_blas() -> None:
    """Inside `threads`, also hold a BLAS that was loaded since, as SciPy's is on its first use."""
    with _one_blas_thread.lock:
        if _one_blas_thread.callers:
            _one_blas_thread.limits.append(_limit_blas())


@contextmanager
def threads(count: int | None = None) -> Iterator[None]:
    """Let `ordered_map` use `count` threads, with BLAS held to one inside each."""
    count = count or usable_cores()
    # Once it has seen so large a block freed, glibc keeps the smaller work arrays for reuse.
    # Otherwise it returns them to the system after each tile, and faulting them in takes longest.
    np.empty(8 * CACHE_CELLS)
    pool = ThreadPoolExecutor(count)
    token = _pool.set((pool, count) if count > 1 else None)
    try:
        with _one_blas_thread:
            yield
    finally:
        _pool.reset(token)
        pool.shutdown(cancel_futures=True)


def ordered_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on the pool, with few enough items in flight that a stream stays a stream."""
    current = _pool.get()
    if current is None:
        yield from map(function, items)
        return
    pool, count = current
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > count:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def once(function: Callable[[], R]) -> Callable[[], R]:
    """The first thread to call it does the work, and any others wait for the result."""
    lock, cached = Lock(), cache(function)

    def result() -> R:
        with lock:
            return cached()

    return result


def ordered_sum(term: Callable[[int], Any], count: int, progress: OnProgress = ignore) -> Any:
    """term(0) + term(1) + …, added in that order whichever thread works each one out.

    Threads take terms themselves. Handing each out would wake the caller, at a tenth of a pass.
    """
    if count == 1:
        return term(0)
    pool, n_threads = _pool.get() or (None, 1)
    unclaimed, lock = deque(range(count)), Lock()
    waiting: dict[int, Any] = {}
    result, added = None, 0

    def work(report: OnProgress) -> None:
        nonlocal result, added
        token = _pool.set(None)  # all threads are busy, so nested work runs in place
        try:
            while True:
                with lock:
                    if not unclaimed:
                        return
                    index = unclaimed.popleft()
                value = term(index)
                with lock:
                    waiting[index] = value
                    while added in waiting:
                        result = result + waiting.pop(added) if added else waiting.pop(added)
                        added += 1
                report(added, count)
        finally:
            _pool.reset(token)
            with lock:
                unclaimed.clear()  # a failure or a signal stops the other threads too

    helpers = [pool.submit(work, ignore) for _ in range(min(n_threads, count) - 1)] if pool else []
    work(progress)
    for helper in helpers:
        helper.result()
    return result
