"""How many of the machine's cores a job may use, and work on several of them."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from operator import call
from pathlib import Path
from typing import Any, TypeVar

import numpy.ma  # noqa: F401  # or else np.unique would import it on another thread

_MOST_WORKERS = 16
_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # a container's: "max 100000", or for two cores "200000 100000"
_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
DoAll = Callable[[Mapping[str, Callable[[], Any]]], dict[str, Any]]  # named works, to their results


def usable_cores() -> int:
    """A job may be held to fewer than the machine has."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, _QUOTA.read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


@contextmanager
def workers_limited_to(threads: int | None) -> Iterator[None]:
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


def workers() -> int:
    """For work whose result does not depend on their number."""
    return _limit.get() or min(usable_cores(), _MOST_WORKERS)


def in_threads(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """For work that is mostly in native calls or on disk. The first item is done here, and fills caches."""
    first, pool = list(map(work, items[:1])), ThreadPoolExecutor(workers())
    try:
        return first + list(pool.map(work, items[1:]))
    finally:
        pool.shutdown(cancel_futures=True)


def all_in_threads(works: Mapping[str, Callable[[], _Result]]) -> dict[str, _Result]:
    return dict(zip(works, in_threads(call, list(works.values())), strict=True))
