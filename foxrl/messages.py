"""The log, as the user sees it. Long work is never silent: it says what it is still doing."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

LONGEST_SILENCE_S = 3.0
_T = TypeVar("_T")


class _Screen:
    """What all threads know of standard error."""

    written_at = time.monotonic()
    activity, activity_began = "working", written_at
    bar: "ProgressBar | None" = None
    is_watched = False


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        if _Screen.bar is not None and _Screen.bar.is_drawn:
            _Screen.bar.clear()
        print(label + self.format(record), file=sys.stderr)
        _Screen.written_at = time.monotonic()


class ProgressBar(tqdm):
    """While one is shown, it is redrawn in place of saying what is still going on."""

    total: int
    is_drawn = False

    def __init__(
        self, description: str, total: int, unit: str, initial: int = 0, is_shown: bool = True, **options: Any
    ) -> None:
        super().__init__(
            desc=description,
            total=total,
            unit=unit,
            initial=initial,
            mininterval=0.1 if sys.stderr.isatty() else LONGEST_SILENCE_S,  # a log file keeps every redraw
            disable=not (is_shown and log.isEnabledFor(logging.INFO)),
            **options,
        )
        self._outer = _Screen.bar
        if not self.disable:
            _Screen.bar = self

    def close(self) -> None:
        if _Screen.bar is self:
            _Screen.bar = self._outer
        if self.is_drawn and not self.disable and not self.leave:
            self.clear()
        super().close()

    def display(self, *arguments: Any, **options: Any) -> None:
        _Screen.written_at, self.is_drawn = time.monotonic(), True
        super().display(*arguments, **options)


def now_doing(activity: str) -> None:
    """Its words follow "Still", as in "Still reading the data"."""
    _Screen.activity, _Screen.activity_began = activity, time.monotonic()


def bar_if_long(activity: str, total: int, unit: str) -> ProgressBar:
    """It appears after a few seconds, unless it is part of other work that has one."""
    now_doing(activity)
    is_shown = total > 1 and _Screen.bar is None
    return ProgressBar(
        activity.capitalize(), total, unit, 0, is_shown, delay=LONGEST_SILENCE_S, leave=False, smoothing=0
    )


def in_turn(items: Collection[_T], activity: str, unit: str = "instrument") -> Iterator[_T]:
    with bar_if_long(activity, len(items), unit) as bar:
        for item in items:
            yield item
            bar.update()


@contextmanager
def logging_to_stderr(level: int = logging.INFO) -> Iterator[None]:
    logger = logging.getLogger("foxrl")
    handlers, propagates, earlier_level = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagates
        logger.setLevel(earlier_level)


@contextmanager
def silenced(*names: str) -> Iterator[None]:
    """Other libraries' loggers, but for their errors."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def quietly(work: Callable[[], _T]) -> _T:
    """For work whose messages the user has already had."""
    with logging_to_stderr(logging.ERROR):
        return work()


@contextmanager
def heartbeat() -> Iterator[None]:
    """Breaks every silence from a thread of its own, since an import or a compiler cannot."""
    if _Screen.is_watched:
        yield
        return
    has_ended = threading.Event()

    def beat() -> None:
        while not has_ended.wait(LONGEST_SILENCE_S / 20):
            if time.monotonic() - _Screen.written_at > LONGEST_SILENCE_S:
                with suppress(OSError):  # a pipe's reader may be gone
                    _break_silence()

    now_doing("working")
    _Screen.written_at, thread = time.monotonic(), threading.Thread(target=beat, daemon=True)
    thread.start()
    _Screen.is_watched = True
    try:
        yield
    finally:
        _Screen.is_watched, _Screen.bar = False, None
        has_ended.set()
        thread.join()


def _break_silence() -> None:
    if _Screen.bar is not None:
        _Screen.bar.refresh()
    else:
        log.info("Still %s (%.0f s)", _Screen.activity, time.monotonic() - _Screen.activity_began)


class Warnings:
    """Counted by kind. A stream can repeat one without end, so the log has the 1st, the 10th, the 100th."""

    SAVED = (("counts", dict[str, int]),)

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}

    def add(self, kind: str, message: str, always: bool = False, level: int = logging.WARNING) -> None:
        count = self.counts[kind] = self.counts.get(kind, 0) + 1
        if always or str(count).rstrip("0") == "1":
            log.log(level, "%s%s", message, f" ({count:,} times so far)" * (count > 1 and not always))
