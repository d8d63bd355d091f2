"""Work in copies of this process, which see its data and do not queue for its interpreter.

A copy must not use the GPU, whose context stays with the original.
"""

import gc
import logging
import math
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from logging.handlers import QueueHandler
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import Queue
from typing import Generic, NoReturn, TypeVar

from threadpoolctl import threadpool_limits

from foxrl.cores import workers, workers_limited_to

_SECONDS_A_COPY = 0.03  # to make one, of a process that has torch
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def can_fork() -> bool:
    """On macOS, the system's own libraries do not survive it."""
    return sys.platform == "linux" and workers() > 1


class Forked(Generic[_Result]):
    """The work begins at once. If the copy fails, `result` does the work here, where its error shows."""

    def __init__(self, work: Callable[[], _Result]) -> None:
        self._work, self._pid = work, 0
        self._pipe, its_end = Pipe()
        # Python warns of other threads. Ours only print, and a copy does not.
        with its_end, suppress(OSError), warnings.catch_warnings(action="ignore"):
            self._pid = os.fork()
            if not self._pid:
                self._pipe.close()
                _work_and_end(work, its_end)

    def result(self) -> _Result:
        result: _Result
        with closing(self):
            try:
                result, records = self._pipe.recv()
            except (EOFError, OSError):
                result, records = self._work(), []
        for record in records:
            logging.getLogger(record.name).handle(record)
        return result

    def close(self) -> None:
        self._pipe.close()
        if pid := self._pid:
            self._pid = 0
            os.kill(pid, signal.SIGKILL)
            threading.Thread(target=os.waitpid, args=(pid, 0), daemon=True).start()  # its memory goes slowly


def in_copies(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Only what `work` returns or writes to disk is sure to last."""
    began = time.perf_counter()
    first, rest = list(map(work, items[:1])), items[1:]
    # The copies are made one after another, so with this many, making them takes as long as their work.
    count = min(len(rest), int(math.sqrt((time.perf_counter() - began) * len(rest) / _SECONDS_A_COPY)))
    with ExitStack() as stack:
        return first + begin_in_copies(stack, work, rest, count if count > 1 else 0)()


def begin_in_copies(
    stack: ExitStack, work: Callable[[_Item], _Result], items: Sequence[_Item], most: int
) -> Callable[[], list[_Result]]:
    """Gives a function that waits for the results. The copies, `most` or fewer, end with the `stack`."""
    count = min(workers(), len(items), most)
    if not (count and can_fork()):
        return list(map(work, items)).copy

    def share(index: int) -> list[_Result]:
        with workers_limited_to(1):
            return list(map(work, items[index::count]))

    def results() -> list[_Result]:
        shares = [copy.result() for copy in copies]
        return [shares[place % count][place // count] for place in range(len(items))]

    with threadpool_limits(1, "blas"):  # or each copy would start a thread for every core
        copies = [stack.enter_context(closing(Forked(partial(share, index)))) for index in range(count)]
    return results


def _work_and_end(work: Callable[[], object], pipe: Connection) -> NoReturn:
    def end_with_the_original() -> None:
        pipe.poll(None)
        os._exit(1)

    try:
        gc.freeze()  # collecting what it inherited would free the original's GPU memory
        for number in (signal.SIGINT, signal.SIGTERM):  # the original decides
            signal.signal(number, signal.SIG_IGN)
        threading.Thread(target=end_with_the_original, daemon=True).start()
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # OpenMP's threads were not copied
        log, records = logging.getLogger("foxrl"), Queue[logging.LogRecord]()
        log.handlers, log.propagate = [QueueHandler(records)], False
        pipe.send((work(), list(records.queue)))
    finally:
        os._exit(0)
