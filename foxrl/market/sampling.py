"""Samples decision rows from a book, with their features. It sees each record once, in order, so no
feature can depend on a later one.
"""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foxrl.config.durations import duration_ns, is_duration
from foxrl.market.blocks import F_CLEARED, QUOTE, BlockSlice
from foxrl.market.events import PRICE, SIZE, in_ticks
from foxrl.market.records import ASK, BID, DEPTH, F_LAST, F_MAYBE_BAD_BOOK, F_SNAPSHOT, NANO

WINDOW_ROWS = 5
HALT_NS = NANO  # books that stay untradable for longer are a halt
MAX_TAU_S = 60.0  # uncapped, the time since a trade would tell the network where it is in the file
SHORTEST_ROW_S = 1e-6  # rows can share a timestamp

FEATURES = (
    "spread_bps",
    "spread_ticks",
    "l1_imbalance",
    "ofi_sum_5",
    "mid_drift_5",
    "log_tau",
    "log_event_rate",
)
ROW = np.dtype(
    [
        ("ns", "<i8"),
        ("event", "<i8"),
        ("segment", "<i8"),
        ("touch", "<i4", (2, 2)),  # [side, price or size]
        *((name, "<f8") for name in FEATURES),
    ]
)
# Tradable books that follow one another. No feature reaches beyond its segment.
SEGMENT = np.dtype([(name, "<i8") for name in ("books", "last_event", "first_ns", "last_ns", "cause")])
UNTRADABLE = ("crossed", "locked", "one_sided", "flagged_bad", "beyond_limit")
# Finished books by what they are fit for; tradable ones that show a step of one tick; and trades at the quote
# that their aggressor would take, or at the other.
COUNTS = ("tradable", *UNTRADABLE, "one_tick", "at_far_quote", "at_own_quote")


class Cause(IntEnum):
    """Why a segment begins."""

    START = 0
    GAP = 1
    HALT = 2
    ROLL = 3
    CLOSED = 4  # by the hours, or by the exchange's status
    NEW_SESSION = 5  # of bars: another day or label
    CLEAR = 6  # a book of orders was emptied, or flagged as bad


_NEVER = -(2**62)
_NO_CAUSE = -1
_STATE = np.dtype(
    [
        *((name, "<i8") for name in COUNTS),
        *((name, "<i8") for name in ("event", "segment", "due", "flow", "books_in_row", "rows")),
        *((name, "<i8") for name in ("trade_ns", "row_ns", "next_row_ns", "untradable_ns")),
        ("touch", "<i8", (2, 2)),  # of the last tradable book
        # Of the last rows, as a ring. A segment's first book stands in for the rows before it.
        ("mids", "<f8", WINDOW_ROWS),
        ("flows", "<i8", WINDOW_ROWS),
    ]
)


def rows_in(segments: NDArray[Any], books_a_row: int) -> NDArray[Any]:
    """A segment's first book is only the reference for a row."""
    return (segments["books"] - 1) // books_a_row


class Sampler:
    """A row comes after every so many finished books, or on a clock at every multiple of a length of time."""

    def __init__(self, tick_nano: int, interval: int | str, max_gap_s: float) -> None:
        self._tick_nano, self._max_gap_ns = tick_nano, round(max_gap_s * NANO)
        self.interval_ns = duration_ns(interval) if is_duration(interval) else 0
        self._books_a_row = interval if isinstance(interval, int) else 0
        self._state = np.zeros(1, _STATE)
        self._state[["segment", "due", "trade_ns", "untradable_ns"]] = -1, Cause.START, _NEVER, _NEVER
        self._closed: list[NDArray[Any]] = []
        self._open = np.zeros(1, SEGMENT)
        self._instrument_id: int | None = None

    def all_rows(self, slices: Sequence[BlockSlice]) -> Iterator[NDArray[Any]]:
        yield from map(self.rows_of, slices)
        yield self.rows_before(slices[-1].stats.last_ns + 1 if slices else 0)

    def rows_of(self, block_slice: BlockSlice) -> NDArray[Any]:
        """A row on the clock waits until its time has passed, since more records may share that time."""
        records, stats = block_slice.records, block_slice.stats
        rolls = self._instrument_id not in (None, block_slice.instrument_id)
        self._instrument_id, earlier = block_slice.instrument_id, np.empty(0, ROW)
        if rolls or block_slice.break_ns:
            earlier = self.pause(
                block_slice.break_ns or stats.first_ns, Cause.ROLL if rolls else Cause.CLOSED
            )
        rows, segments = np.empty(self._most_rows(block_slice), ROW), np.empty(len(records) + 1, SEGMENT)
        segments[0] = self._open[0]
        settings = self._tick_nano, self._books_a_row, self.interval_ns, self._max_gap_ns
        made, last = _sample(
            *block_slice.read()[:2], records.start, records.stop, *settings, self._state, rows, segments
        )
        if last:
            self._closed.append(segments[:last].copy())
        self._open = segments[last : last + 1].copy()
        return np.concatenate([earlier, rows[:made]]) if len(earlier) else rows[:made]

    def rows_before(self, time_ns: int) -> NDArray[Any]:
        """Those of the clock that are still to be made, if no record comes until then."""
        if not self.interval_ns:
            return np.empty(0, ROW)
        rows = np.empty(self._most_rows_before(time_ns), ROW)
        settings = self.interval_ns, self._max_gap_ns
        return rows[: _pass_time(time_ns, *settings, self._state[0], self._open[0], rows, 0)]

    def pause(self, time_ns: int, cause: Cause = Cause.CLOSED) -> NDArray[Any]:
        """Ends the segment at that time, and gives its last rows."""
        rows = self.rows_before(time_ns)
        if self._state["due"][0] != Cause.START:
            self._state["due"] = cause
        return rows

    def _most_rows(self, block_slice: BlockSlice) -> int:
        records, stats = len(block_slice.records), block_slice.stats
        if not self.interval_ns:
            return records // self._books_a_row + 1
        return (
            self._most_rows_before(stats.first_ns) + (stats.last_ns - stats.first_ns) // self.interval_ns + 1
        )

    def _most_rows_before(self, time_ns: int) -> int:
        waiting_ns = time_ns - int(self._state["next_row_ns"][0]) if self._state["due"][0] == _NO_CAUSE else 0
        return min(max(waiting_ns, 0), self._max_gap_ns) // self.interval_ns + 1

    @property
    def segments(self) -> NDArray[Any]:
        return np.concatenate([*self._closed, self._open])[1:]  # the first stands for "none yet"

    @property
    def books_until_row(self) -> int:
        """At least: a break puts the row off."""
        return self._books_a_row - int(self._state["books_in_row"][0])

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(self._state[name][0]) for name in COUNTS}


@njit(cache=True, nogil=True)
def _sample(
    heads: Any,
    changes: Any,
    first: int,
    stop: int,
    tick_nano: int,
    books_a_row: int,
    interval_ns: int,
    max_gap_ns: int,
    states: Any,
    rows: Any,
    segments: Any,
) -> tuple[int, int]:
    """Returns how many rows it made, and the index of the open segment."""
    state, segment = states[0], segments[0]
    touch, second, beyond = np.zeros((2, 2), np.int64), np.zeros(2, np.int64), np.zeros(2, np.bool_)
    at = made = last = 0
    for index in range(stop):
        head = heads[index]
        for _ in range(head.changes):
            change = changes[at]
            side, depth = change.slot // DEPTH, change.slot % DEPTH
            if side <= ASK and depth == 0:
                touch[side, PRICE], touch[side, SIZE] = in_ticks(change, tick_nano)
                beyond[side] = change.lots > 0 and touch[side, SIZE] == 0
            elif depth == 1:
                second[side] = change.price
            at += 1
        if index < first:
            continue
        if interval_ns and state.next_row_ns < head.ns:
            made = _pass_time(head.ns, interval_ns, max_gap_ns, state, segment, rows, made)
        if head.bits & F_CLEARED and state.due != Cause.START:
            state.due = Cause.CLEAR.value
        if head.kind != QUOTE:
            state.trade_ns = head.ns
            state.event += abs(head.kind) == 1
            if abs(head.kind) == 1 and state.due == _NO_CAUSE:
                ticks, own = changes[at - head.changes].price // tick_nano, BID if head.kind > 0 else ASK
                state.at_own_quote += ticks == state.touch[own, PRICE]
                state.at_far_quote += ticks == state.touch[1 - own, PRICE]
        if not head.bits & F_LAST:
            continue
        state.event += 1
        spread = touch[ASK, PRICE] - touch[BID, PRICE]
        if touch[BID, SIZE] == 0 or touch[ASK, SIZE] == 0 or spread <= 0:
            _count_untradable(state, head, touch[BID, SIZE] * touch[ASK, SIZE] > 0, spread, beyond.any())
            continue
        state.tradable += 1
        state.one_tick += spread == 1 or second[BID] == (touch[BID, PRICE] - 1) * tick_nano

        cause = _cause(state, head.ns, head.ns - segment.last_ns > max_gap_ns)
        if cause != _NO_CAUSE:
            last += 1
            segment = segments[last]
            segment.books, segment.first_ns, segment.cause = 0, head.ns, cause
            state.segment += 1
            state.flow, state.books_in_row, state.row_ns = 0, -1, head.ns
            state.mids[:], state.flows[:] = (touch[BID, PRICE] + touch[ASK, PRICE]) / 2, 0
        elif not head.bits & F_SNAPSHOT:
            state.flow += _growth(state.touch, touch, BID, 1) - _growth(state.touch, touch, ASK, -1)
        segment.books += 1
        segment.last_event, segment.last_ns = state.event - 1, head.ns
        state.due, state.untradable_ns = _NO_CAUSE, _NEVER
        for side in range(2):
            state.touch[side, PRICE], state.touch[side, SIZE] = touch[side, PRICE], touch[side, SIZE]
        state.books_in_row += 1
        if books_a_row and state.books_in_row == books_a_row:
            _write_row(rows[made], state, segment, head.ns)
            made += 1
    return made, last


@njit(cache=True, nogil=True)
def _pass_time(
    until_ns: int, interval_ns: int, max_gap_ns: int, state: Any, segment: Any, rows: Any, made: int
) -> int:
    """Makes the clock's rows before that time, and returns the new count. Breaks have none."""
    if state.due == _NO_CAUSE and state.untradable_ns == _NEVER:
        for time_ns in range(state.next_row_ns, min(until_ns, segment.last_ns + max_gap_ns + 1), interval_ns):
            _write_row(rows[made], state, segment, time_ns)
            made += 1
    state.next_row_ns = max(state.next_row_ns, -(-until_ns // interval_ns) * interval_ns)
    return made


@njit(cache=True, inline="always")
def _count_untradable(state: Any, head: Any, two_sided: bool, spread: int, beyond_limit: bool) -> None:
    if head.bits & F_MAYBE_BAD_BOOK:
        state.flagged_bad += 1
    elif beyond_limit:
        state.beyond_limit += 1
    elif not two_sided:
        state.one_sided += 1
    elif spread == 0:
        state.locked += 1
    else:
        state.crossed += 1
    if state.untradable_ns == _NEVER:
        state.untradable_ns = head.ns


@njit(cache=True, inline="always")
def _cause(state: Any, time_ns: int, after_gap: bool) -> int:
    if state.due != _NO_CAUSE:
        return state.due
    if state.untradable_ns != _NEVER and time_ns - state.untradable_ns > HALT_NS:
        return Cause.HALT.value
    return Cause.GAP.value if after_gap else _NO_CAUSE


@njit(cache=True, inline="always")
def _growth(before: Any, now: Any, book_side: int, side: int) -> int:
    """One side's term of the order-flow imbalance of Cont, Kukanov and Stoikov (2014)."""
    improvement = side * (now[book_side, PRICE] - before[book_side, PRICE])
    return (improvement >= 0) * now[book_side, SIZE] - (improvement <= 0) * before[book_side, SIZE]


@njit(cache=True)
def _write_row(row: Any, state: Any, segment: Any, time_ns: int) -> None:
    touch, oldest = state.touch, state.rows % WINDOW_ROWS
    mid = (touch[BID, PRICE] + touch[ASK, PRICE]) / 2
    row.ns, row.event, row.segment = time_ns, segment.last_event, state.segment
    for side in range(2):
        row.touch[side, PRICE], row.touch[side, SIZE] = touch[side, PRICE], touch[side, SIZE]
    row.spread_ticks = touch[ASK, PRICE] - touch[BID, PRICE]
    # A ratio of prices means nothing unless both are positive, and those of spreads need not be.
    row.spread_bps = 1e4 * row.spread_ticks / mid if mid > 0 else 0
    row.mid_drift_5 = 1e4 * math.log(mid / state.mids[oldest]) if mid > 0 and state.mids[oldest] > 0 else 0
    row.l1_imbalance = touch[BID, SIZE] / (touch[BID, SIZE] + touch[ASK, SIZE])
    row.ofi_sum_5 = state.flow - state.flows[oldest]
    row.log_tau = math.log1p(min((time_ns - state.trade_ns) / NANO, MAX_TAU_S))
    row.log_event_rate = math.log1p(state.books_in_row / max((time_ns - state.row_ns) / NANO, SHORTEST_ROW_S))
    state.mids[oldest], state.flows[oldest] = mid, state.flow
    state.rows, state.books_in_row, state.row_ns = state.rows + 1, 0, time_ns
