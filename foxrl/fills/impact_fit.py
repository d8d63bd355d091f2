"""How far a lot moves the price."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import BOOK, PRICE, SIZE, TRADE_LOTS, Events
from foxrl.market.pieces import is_tradable, pieces_of
from foxrl.market.records import ASK, BID, NANO
from foxrl.market.rows import Market

USUAL_HALF_LIFE_NS = 60 * NANO
_BIN_NS, _FEWEST_BINS, _FEWEST_TRADES = 10 * NANO, 10, 100


class CannotFit(Exception):
    """Says why."""


class ImpactFits:
    """Each is in ticks a lot. One that needs trades is zero where they are few."""

    def __init__(self, market: Market, rows: range) -> None:
        if not market.has_queues:
            raise CannotFit("bars show no order flow")
        bins, trades = zip(
            *((_binned(each), _responses(each)) for each in pieces_of(market, rows)), strict=True
        )
        self._flow, self._move = np.concatenate(bins, axis=1)
        self._lots, self._later_lots, self._response = np.concatenate(trades, axis=1)

    def usual(self) -> float:
        """The flow's slope misses most of an impact that lasts, and the trades' one that is slow."""
        return max(self.of_flow(), self.of_trades())

    def highest(self) -> float:
        return max(self.usual(), self.of_mean_trade())

    def of_flow(self) -> float:
        """The slope of mid changes on order flow (Cont, Kukanov and Stoikov 2014)."""
        if np.count_nonzero(self._flow) < _FEWEST_BINS:
            raise CannotFit(f"fewer than {_FEWEST_BINS} periods of {_BIN_NS // NANO} s have any order flow")
        slope = (self._flow * self._move).sum() / (self._flow * self._flow).sum()
        if slope <= 0:
            raise CannotFit("the price does not follow the order flow")
        return _rounded(slope)

    def of_trades(self) -> float:
        """The slope of the response on a trade's lots, beside that on the lots that follow it."""
        if len(self._lots) < _FEWEST_TRADES:
            return 0.0
        return _rounded(
            np.linalg.lstsq(np.column_stack([self._lots, self._later_lots]), self._response)[0][0]
        )

    def of_mean_trade(self) -> float:
        """The mean response over the mean size. It includes what the trader knew, and who followed."""
        if len(self._lots) < _FEWEST_TRADES:
            return 0.0
        return _rounded((np.sign(self._lots) * self._response).sum() / np.abs(self._lots).sum())


def usual_and_highest(market: Market, rows: range) -> tuple[float, float]:
    def fit() -> tuple[float, float]:
        fits = ImpactFits(market, rows)
        return fits.usual(), fits.highest()

    usual, highest = market.fitted("impact", rows, fit)
    return usual, highest


def _rounded(slope: float) -> float:
    """So that it can be typed, and no machine's rounding shows."""
    return float(f"{max(slope, 0):.4g}")


def _responses(events: Events) -> NDArray[Any]:
    """[lots, later lots or response, trades]. The prints of one time and side are one trade.

    A purchase's response is that of the bid. Its walk of the book moves only the ask, and the simulator
    charges for that walk already.
    """
    lots, ns, books = events.events[:, TRADE_LOTS].astype(np.int64), events.event_ns, events.events[:, BOOK]
    prints, so_far = np.flatnonzero(lots), lots.cumsum()
    is_first = (np.diff(ns[prints], prepend=-1) > 0) | (np.diff(np.sign(lots[prints]), prepend=0) != 0)
    first, traded = prints[is_first], np.bincount(is_first.cumsum() - 1, lots[prints])
    last = np.searchsorted(ns, ns[first] + _BIN_NS, "right") - 1
    later = so_far[last] - so_far[first] + lots[first] - traded
    before, after = events.levels[books[first], :, 0], events.levels[books[last], :, 0]
    moves = after[..., PRICE].astype(np.int64) - before[..., PRICE]
    is_used = is_tradable(before) & is_tradable(after) & (books[first] >= 0) & (last < len(ns) - 1)
    return np.array([traded, later, np.where(traded > 0, moves[:, BID], moves[:, ASK])])[:, is_used]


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
