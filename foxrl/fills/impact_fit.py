"""How far a lot moves the price: the slope of mid changes on order flow (Cont, Kukanov and Stoikov 2014)."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import PRICE, SIZE, TRADE_LOTS, Events
from foxrl.market.records import ASK, BID, NANO
from foxrl.market.rows import Market
from foxrl.market.splits import evenly_spaced

_BIN_NS, _FEWEST_BINS = 10 * NANO, 10
_PIECE_EVENTS, _MOST_EVENTS = 100_000, 4_000_000  # a long span is sampled, in pieces


class CannotFit(Exception):
    """Says why."""


def fit_ticks_per_lot(market: Market, rows: range) -> float:
    if not market.has_queues:
        raise CannotFit("bars show no order flow")
    pieces = [_binned(market.books.unpack([events])) for events in _pieces(market, rows)]
    flow, move = np.concatenate([np.empty((2, 0)), *pieces], axis=1)
    if np.count_nonzero(flow) < _FEWEST_BINS:
        raise CannotFit(f"fewer than {_FEWEST_BINS} periods of {_BIN_NS // NANO} s have any order flow")
    slope = float((flow * move).sum() / (flow * flow).sum())
    if slope <= 0:
        raise CannotFit("the price does not follow the order flow")
    return float(f"{slope:.4g}")  # so that it can be typed, and no machine's rounding shows


def _pieces(market: Market, rows: range) -> list[range]:
    """Ranges of events. None crosses a break, since no flow explains the jump there."""
    event, segment = (column[rows.start : rows.stop] for column in (market.row_event, market.row_segment))
    cuts = np.flatnonzero(np.diff(segment) | np.diff(event // _PIECE_EVENTS)) + 1
    pieces = []
    for first, stop in pairwise([0, *cuts, len(event)]):
        goes_on = stop < len(event) and segment[stop] == segment[first]
        pieces.append(range(event[first], event[stop - 1 + goes_on] + 1))
    count = max(1, len(pieces) * _MOST_EVENTS // sum(map(len, pieces)))
    return [pieces[index] for index in evenly_spaced(np.arange(len(pieces)), count)]


def _binned(events: Events) -> NDArray[Any]:
    """[flow or move, bins]"""
    book_ns, top = events.event_ns[events.events[:, TRADE_LOTS] == 0], events.levels[:, :, 0].astype(np.int64)
    is_tradable = (top[..., SIZE] > 0).all(1) & (top[:, BID, PRICE] < top[:, ASK, PRICE])
    price, size = top[is_tradable, :, PRICE], top[is_tradable, :, SIZE]
    improvement = np.diff(price, axis=0) * [1, -1]
    growth = (improvement >= 0) * size[1:] - (improvement <= 0) * size[:-1]
    changes = growth[:, BID] - growth[:, ASK], np.diff(price.mean(1))
    bins = np.unique(book_ns[is_tradable][1:] // _BIN_NS, return_inverse=True)[1]
    return np.array([np.bincount(bins, change) for change in changes])
