"""Keeps the records of some periods: those of the chosen hours, or those without a halt."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from foxrl.market.blocks import BlockSlice
from foxrl.market.dataset.overlap import between
from foxrl.market.formats.facts import Status
from foxrl.market.records import END_OF_TIME_NS
from foxrl.market.sessions import Period, end_of, trading_day


def unhalted(statuses: Iterable[Status]) -> list[Period]:
    """A halt whose end is not on record lasts for the rest of its trading day."""
    periods, open_from = [], 0
    for status in statuses:
        if status.is_trading:
            open_from = min(open_from, status.ns)
        elif status.ns >= open_from:
            periods.append((open_from, status.ns))
            open_from = end_of(trading_day(status.ns))
    return [*periods, (open_from, END_OF_TIME_NS)]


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
