"""Samples decision rows from a book, with their features. It sees each record once, in order, so no
feature can depend on a later one.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from foxrl.config.durations import duration_ns, is_duration
from foxrl.market.blocks import BlockSlice
from foxrl.market.core.library import DECLARED, call
from foxrl.market.records import NANO

# core/sampler.h says what these are.
ROW, SEGMENT, _STATE = map(DECLARED.struct, ("SampledRow", "Segment", "SamplerState"))
WINDOW_ROWS, _NEVER, _NO_CAUSE = map(DECLARED.constant, ("WINDOW_ROWS", "NEVER", "NO_CAUSE"))
FEATURES = tuple(name for name in ROW.names or () if ROW[name] == np.float64)
UNTRADABLE = ("crossed", "locked", "one_sided", "flagged_bad", "beyond_limit")
Cause = cast(Any, IntEnum)("Cause", DECLARED.enum("Cause"), start=0)


def rows_in(segments: NDArray[Any], books_a_row: int) -> NDArray[Any]:
    """A segment's first book is only the reference for a row."""
    return (segments["books"] - 1) // books_a_row


class Sampler:
    """A row comes after every so many finished books, or on a clock at every multiple of a length of time."""

    SAVED = (("state", np.ndarray), ("segment", np.ndarray))

    def __init__(self, tick_nano: int, interval: int | str, max_gap_s: float) -> None:
        self._max_gap_ns = round(max_gap_s * NANO)
        self.interval_ns = duration_ns(interval) if is_duration(interval) else 0
        self._books_a_row = interval if isinstance(interval, int) else 0
        self.state: Any = np.zeros(1, _STATE)
        settings = tick_nano, self._books_a_row, self.interval_ns, self._max_gap_ns
        self.state[["tick_nano", "books_a_row", "interval_ns", "max_gap_ns"]] = settings
        self.state[["segment", "due", "trade_ns", "untradable_ns"]] = -1, Cause.START, _NEVER, _NEVER
        self._closed: list[NDArray[Any]] = []
        self.segment = np.zeros(1, SEGMENT)  # the open one
        self._instrument_id: int | None = None

    def is_sound(self) -> bool:
        """Whether a restored state keeps the library within its arrays."""
        terms = self.state[["books_a_row", "interval_ns", "max_gap_ns"]].item()
        return terms == (self._books_a_row, self.interval_ns, self._max_gap_ns) and self.state["rows"][0] >= 0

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
        segments[0] = self.segment[0]
        block, counts = block_slice.read(), np.empty(2, np.int64)
        call("sample_rows", self.state, segments, rows, *block[:2], records.start, records.stop, counts)
        made, last = counts.tolist()
        if last:
            self._closed.append(segments[:last].copy())
        self.segment = segments[last : last + 1].copy()
        return np.concatenate([earlier, rows[:made]]) if len(earlier) else rows[:made]

    def rows_before(self, time_ns: int) -> NDArray[Any]:
        """Those of the clock that are still to be made, if no record comes until then."""
        if not self.interval_ns:
            return np.empty(0, ROW)
        rows = np.empty(self._most_rows_before(time_ns), ROW)
        return rows[: call("sample_clock", self.state, self.segment, rows, time_ns)]

    def pause(self, time_ns: int, cause: int = Cause.CLOSED) -> NDArray[Any]:
        """Ends the segment at that time, and gives its last rows."""
        rows = self.rows_before(time_ns)
        if self.state["due"][0] != Cause.START:
            self.state["due"] = cause
        return rows

    def _most_rows(self, block_slice: BlockSlice) -> int:
        records, stats = len(block_slice.records), block_slice.stats
        if not self.interval_ns:
            return records // self._books_a_row + 1
        return (
            self._most_rows_before(stats.first_ns) + (stats.last_ns - stats.first_ns) // self.interval_ns + 1
        )

    def _most_rows_before(self, time_ns: int) -> int:
        waiting_ns = time_ns - int(self.state["next_row_ns"][0]) if self.state["due"][0] == _NO_CAUSE else 0
        return min(max(waiting_ns, 0), self._max_gap_ns) // self.interval_ns + 1

    @property
    def segments(self) -> NDArray[Any]:
        return np.concatenate([*self._closed, self.segment])[1:]  # the first stands for "none yet"

    @property
    def counts(self) -> dict[str, int]:
        counts = self.state["counts"]
        return dict(zip(counts.dtype.names or (), counts.item(), strict=True))
