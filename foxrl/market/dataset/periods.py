"""Keeps the records of some periods: those of the chosen hours, or those without a halt."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from foxrl.market.blocks import BlockSlice
from foxrl.market.breaks import deadlines
from foxrl.market.calendars import Calendar
from foxrl.market.dataset.overlap import between
from foxrl.market.exchanges import Period
from foxrl.market.formats.facts import Status
from foxrl.market.records import DAY_NS, END_OF_TIME_NS, NANO
from foxrl.market.sampling import Cause
from foxrl.market.sessions import Sessions

LONGEST_HALT_NS = 4 * DAY_NS  # a long weekend


def unhalted(
    statuses: Iterable[Status], calendar: Calendar, longest_ns: int = LONGEST_HALT_NS
) -> list[Period]:
    """A halt whose end is not on record within `longest_ns` lasts for the rest of its trading day."""
    periods, open_from, halted_ns = [], 0, None
    for status in statuses:
        if status.is_trading:
            is_its_end = halted_ns is not None and status.ns - halted_ns <= longest_ns
            open_from, halted_ns = status.ns if is_its_end else min(open_from, status.ns), None
        elif status.ns >= open_from:
            if halted_ns is None or status.ns - halted_ns > longest_ns:
                periods.append((open_from, status.ns))
            open_from, halted_ns = calendar.end_of(calendar.day_of(status.ns)), status.ns
    return [*periods, (open_from, END_OF_TIME_NS)]


def halts_in(
    reported_ns: Iterable[int],
    slices: Sequence[BlockSlice],
    segments: NDArray[Any],
    sessions: Sessions,
    max_gap_s: float,
) -> list[int]:
    """When each began: by a status, or where the book broke well before the close and stayed broken."""
    pauses_ns = segments["last_ns"][:-1][segments["cause"][1:] == Cause.HALT]
    is_early = pauses_ns < deadlines(sessions, pauses_ns) - max_gap_s * NANO
    broken = [
        pause_ns
        for pause_ns in pauses_ns[is_early].tolist()
        if sessions.exchange and between(slices, pause_ns + 1, pause_ns + round(max_gap_s * NANO))
    ]
    return sorted(halt_ns for halt_ns in {*reported_ns, *broken} if sessions.is_open(halt_ns))


def within(slices: Sequence[BlockSlice], periods: Iterable[Period]) -> list[BlockSlice]:
    """The first slice of each later period follows a break."""
    kept: list[BlockSlice] = []
    ended_ns = 0
    for period in periods:
        if inside := between(slices, *period):
            break_ns = min(inside[0].break_ns or ended_ns, ended_ns)
            kept += [replace(inside[0], break_ns=break_ns) if kept else inside[0], *inside[1:]]
            ended_ns = period[1]
    return kept
