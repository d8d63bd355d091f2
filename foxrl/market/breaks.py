"""Which breaks an episode ends before, and which it runs into.

A trader foresees the exchange's close, the end of the hours or of the trading day, and a roll. These part a
market into sessions, and so does the loss of a book of orders, after which no place in a queue is known.
Nobody foresees a halt or a silence, so an episode holds its position through them, overnight if need be.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.records import END_OF_TIME_NS, NANO
from foxrl.market.sampling import Cause
from foxrl.market.sessions import Sessions

CLOSING_NS = NANO  # an episode is over this long before its session, so that its close arrives in time


def deadlines(sessions: Sessions | None, times_ns: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each of these times, which are in order, the latest close of an episode that is running then."""
    if sessions is None or not len(times_ns):
        return np.full(len(times_ns), END_OF_TIME_NS)
    ends = sessions.ends(int(times_ns[0]), int(times_ns[-1]))
    return ends[np.searchsorted(ends, times_ns, side="right")] - CLOSING_NS


def sessions_of(
    segments: NDArray[Any], sessions: Sessions | None, halts_ns: Sequence[int] = ()
) -> NDArray[np.int64]:
    """For each segment, a number that rises at every break that can be foreseen."""
    pauses_ns, reopens_ns, cause = segments["last_ns"][:-1], segments["first_ns"][1:], segments["cause"][1:]
    closes_ns = deadlines(sessions, pauses_ns)
    is_foreseen = np.isin(cause, [Cause.NEW_SESSION, Cause.CLEAR]) | (
        deadlines(sessions, reopens_ns) != closes_ns
    )
    next_halt_ns = np.array([*halts_ns, END_OF_TIME_NS])[np.searchsorted(halts_ns, pauses_ns)]
    is_foreseen &= next_halt_ns >= np.minimum(closes_ns, reopens_ns)
    return np.append(0, np.cumsum(is_foreseen | (cause == Cause.ROLL)))[: len(segments)]


def stretches_of(
    rows: NDArray[Any], segments: NDArray[Any], segment_session: NDArray[Any], sessions: Sessions | None
) -> NDArray[Any]:
    """[stretches, first row or stop]: the runs of rows within which an episode must lie."""
    row_ns, row_segment = rows["ns"].copy(), rows["segment"].copy()
    if not len(rows):
        return np.empty((0, 2), np.int64)
    row_session = segment_session[row_segment]
    ends = np.arange(0) if sessions is None else sessions.ends(int(row_ns[0]), int(row_ns[-1]))
    cuts = np.unique(
        [0, *np.flatnonzero(np.diff(row_session)) + 1, *np.searchsorted(row_ns, ends), len(rows)]
    )
    closes_ns = deadlines(sessions, row_ns[cuts[:-1]])
    if sessions:  # a clock goes on after the last record, but nothing says that the market does
        last_segments = np.searchsorted(segment_session, row_session[cuts[:-1]], side="right") - 1
        closes_ns = np.minimum(closes_ns, segments["last_ns"][last_segments])
    stretches: list[list[int]] = []
    is_caught = False  # by a halt, and still waiting for the exchange to open
    for (first, stop), last in zip(pairwise(cuts), np.searchsorted(row_ns, closes_ns, "right"), strict=True):
        if sessions and not sessions.is_open(int(row_ns[first])):
            continue
        if is_caught:
            first = stretches.pop()[0]
        stretches.append([first, max(min(stop, last), first)])
        is_caught = stop < len(rows) and (
            row_session[stop] == row_session[stop - 1] and row_segment[stop] != row_segment[stop - 1]
        )
    return np.array(stretches, np.int64).reshape(-1, 2)
