"""Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

Handler = Callable[[int, FrameType | None], None]


class Stopped(BaseException):
    """Holds the signal's number. Lightning would turn a KeyboardInterrupt into exit status 1."""

    @property
    def is_ctrl_c(self) -> bool:
        return bool(self.args[0] == signal.SIGINT)

    @property
    def status(self) -> int:
        return 128 + int(self.args[0])


def stop_now(number: int, frame: FrameType | None) -> NoReturn:
    raise Stopped(number)


@contextmanager
def signals_to(handler: Handler) -> Iterator[Callable[[], None]]:
    """Somebody else's handler stays in charge, as submitit's must to requeue a job.

    It gives a function that takes the signals back from a library that has meanwhile taken them.
    """
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    # None was not set by Python.
    before = {number: previous for number, previous in before.items() if previous is not None}

    def install() -> None:
        for number, previous in before.items():
            is_free = previous in (signal.SIG_DFL, signal.default_int_handler, stop_now)
            signal.signal(number, handler if is_free else previous)

    install()
    try:
        yield install
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
