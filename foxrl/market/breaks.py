"""Which breaks an episode ends before, and which it runs into.

A trader foresees the end of the hours or of the trading day, and a roll. These part a market into sessions,
and so does the loss of a book of orders, after which no place in a queue is known.
Nobody foresees a halt or a silence, so an episode holds its position through them.
"""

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


def sessions_of(segments: NDArray[Any], sessions: Sessions | None) -> NDArray[np.int64]:
    """For each segment, a number that rises at every break that can be foreseen."""
    is_foreseen = np.isin(segments["cause"], [Cause.ROLL, Cause.NEW_SESSION, Cause.CLEAR])
    is_foreseen[1:] |= deadlines(sessions, segments["first_ns"][1:]) != deadlines(
        sessions, segments["last_ns"][:-1]
    )
    return np.cumsum(is_foreseen)


def stretches_of(
    row_ns: NDArray[np.int64], row_session: NDArray[Any], sessions: Sessions | None
) -> NDArray[Any]:
    """[stretches, first row or stop]: the runs of rows within which an episode must lie."""
    if not len(row_ns):
        return np.empty((0, 2), np.int64)
    ends = np.arange(0) if sessions is None else sessions.ends(int(row_ns[0]), int(row_ns[-1]))
    cuts = np.unique(
        [0, *np.flatnonzero(np.diff(row_session)) + 1, *np.searchsorted(row_ns, ends), len(row_ns)]
    )
    last_close = np.searchsorted(row_ns, deadlines(sessions, row_ns[cuts[:-1]]), side="right")
    return np.column_stack([cuts[:-1], np.minimum(cuts[1:], last_close)])
