"""Ticks at each of the clock's rows, and often enough between them to try a cancel or a close again."""

import asyncio
from collections.abc import Callable
from typing import Any

from foxrl.market.records import NANO

_LONGEST_NS = NANO // 4
_GRACE_S = 0.001  # for data of before the row that is still in the node's queue


def _periods(interval_ns: int) -> list[int]:
    return [interval_ns] * bool(interval_ns) + [_LONGEST_NS] * (not 0 < interval_ns <= _LONGEST_NS)


class BacktestTimer:
    """It fires a nanosecond after each time, when all data of that time has come."""

    def __init__(self, clock: Any, name: str, interval_ns: int, tick: Callable[[int], None]) -> None:
        self._clock, self._tick = clock, tick
        self._periods = {f"{name}-{period_ns}": period_ns for period_ns in _periods(interval_ns)}

    def start(self) -> None:
        for name, period_ns in self._periods.items():
            if name not in self._clock.timer_names:
                start_ns = (self._clock.timestamp_ns() - 1) // period_ns * period_ns + 1
                self._clock.set_timer_ns(name, period_ns, start_ns, 0, self._fire)

    def stop(self) -> None:
        for name in self._periods.keys() & self._clock.timer_names:
            self._clock.cancel_timer(name)

    def _fire(self, event: Any) -> None:
        self._tick(event.ts_event - 1)


class LoopTimer:
    """On the node's loop. LiveClock's timers drop the nanosecond, and call from another thread."""

    def __init__(
        self, clock: Any, loop: asyncio.AbstractEventLoop, interval_ns: int, tick: Callable[[int], None]
    ) -> None:
        self._clock, self._loop, self._tick, self._periods = clock, loop, tick, _periods(interval_ns)
        self._is_on = self._is_set = False

    def start(self) -> None:
        """From any thread."""
        self._is_on = True
        self._loop.call_soon_threadsafe(self._set)

    def stop(self) -> None:
        self._is_on = False

    def _set(self) -> None:
        if self._is_on and not self._is_set:
            now_ns, self._is_set = self._clock.timestamp_ns(), True
            wait_ns = min(period_ns - now_ns % period_ns for period_ns in self._periods)
            self._loop.call_later(wait_ns / NANO + _GRACE_S, self._fire)

    def _fire(self) -> None:
        # The loop has its own clock, so it may be early or late by ours.
        self._is_set = False
        self._set()
        if self._is_on:
            before_ns = self._clock.timestamp_ns() - 1
            self._tick(max(before_ns - before_ns % period_ns for period_ns in self._periods))
