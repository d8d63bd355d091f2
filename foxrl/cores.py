"""How many of the machine's cores a job may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_MOST_WORKERS = 16
_limit: ContextVar[int | None] = ContextVar("limit", default=None)


def usable_cores() -> int:
    """A job may be held to fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
