"""A sample of a market's events, for what cannot be measured at its rows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import PRICE, SIZE, Events
from foxrl.market.records import ASK, BID
from foxrl.market.rows import Market
from foxrl.market.splits import evenly_spaced

_PIECE_EVENTS, MOST_EVENTS = 100_000, 4_000_000


def pieces_of(market: Market, rows: range, length: int = _PIECE_EVENTS) -> Iterator[Events]:
    """All of a short span, and a long one in part. None crosses a break."""
    event, segment = (column[rows.start : rows.stop] for column in (market.row_event, market.row_segment))
    cuts = np.flatnonzero(np.diff(segment) | np.diff(event // length)) + 1
    pieces = []
    for first, stop in pairwise([0, *cuts, len(event)]):
        goes_on = stop < len(event) and segment[stop] == segment[first]
        pieces.append(range(event[first], event[stop - 1 + goes_on] + 1))
    count = max(1, len(pieces) * MOST_EVENTS // sum(map(len, pieces)))
    return (market.books.unpack([pieces[index]]) for index in evenly_spaced(np.arange(len(pieces)), count))


def is_tradable(top: NDArray[Any]) -> NDArray[np.bool_]:
    """Of the best quotes, [books, side, price or size]."""
    return (top[..., SIZE] > 0).all(1) & (top[:, BID, PRICE] < top[:, ASK, PRICE])
