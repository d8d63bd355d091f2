"""How far a lot moves the price: the slope of mid changes on order flow (Cont, Kukanov and Stoikov 2014)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import PRICE, SIZE, TRADE_LOTS, Events
from foxrl.market.pieces import is_tradable, pieces_of
from foxrl.market.records import ASK, BID, NANO
from foxrl.market.rows import Market

USUAL_HALF_LIFE_NS = 60 * NANO
_BIN_NS, _FEWEST_BINS = 10 * NANO, 10


class CannotFit(Exception):
    """Says why."""


def fit_ticks_per_lot(market: Market, rows: range) -> float:
    if not market.has_queues:
        raise CannotFit("bars show no order flow")
    pieces = map(_binned, pieces_of(market, rows))
    flow, move = np.concatenate([np.empty((2, 0)), *pieces], axis=1)
    if np.count_nonzero(flow) < _FEWEST_BINS:
        raise CannotFit(f"fewer than {_FEWEST_BINS} periods of {_BIN_NS // NANO} s have any order flow")
    slope = float((flow * move).sum() / (flow * flow).sum())
    if slope <= 0:
        raise CannotFit("the price does not follow the order flow")
    return float(f"{slope:.4g}")  # so that it can be typed, and no machine's rounding shows


def _binned(events: Events) -> NDArray[Any]:
    """[flow or move, bins]"""
    book_ns, top = events.event_ns[events.events[:, TRADE_LOTS] == 0], events.levels[:, :, 0].astype(np.int64)
    is_used = is_tradable(top)
    price, size = top[is_used, :, PRICE], top[is_used, :, SIZE]
    improvement = np.diff(price, axis=0) * [1, -1]
    growth = (improvement >= 0) * size[1:] - (improvement <= 0) * size[:-1]
    changes = growth[:, BID] - growth[:, ASK], np.diff(price.mean(1))
    bins = np.unique(book_ns[is_used][1:] // _BIN_NS, return_inverse=True)[1]
    return np.array([np.bincount(bins, change) for change in changes])
