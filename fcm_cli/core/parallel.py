"""Threads that cannot change a result: work is cut up and merged in a fixed order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
R = TypeVar("R")

# The pool's own threads see the default, so nested work runs in place and cannot deadlock.
_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def threads(count: int | None = None) -> Iterator[None]:
    """Let `ordered_map` use `count` threads, with BLAS held to one inside each."""
    count = count or usable_cores()
    pool = ThreadPoolExecutor(count)
    token = _pool.set((pool, count) if count > 1 else None)
    try:
        with threadpool_limits(1):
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
