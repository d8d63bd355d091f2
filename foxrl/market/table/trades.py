"""Puts trades among a book's records, each before the book that may show its effect."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.market.core.library import call
from foxrl.market.records import ASK, BID, F_LAST, MBP10, Records, blank_records


class Trades(NamedTuple):
    """In order of time."""

    ns: NDArray[np.int64]
    prices: NDArray[np.int64]
    lots: NDArray[np.int64]
    sides: NDArray[Any]  # the aggressor's: 1, -1, or 0 if it is not known

    @classmethod
    def joined(cls, parts: Sequence["Trades"]) -> "Trades":
        whole = [np.concatenate(column) for column in zip(NO_TRADES, *parts, strict=True)]
        order = np.argsort(whole[0], kind="stable")
        return cls._make(column[order] for column in whole)


NO_TRADES = Trades._make([*np.empty((3, 0), np.int64), np.empty(0, np.int8)])


class QuoteRule:
    """Gives a trade the side of the quote that it met: that of the last book before its time."""

    def __init__(self) -> None:
        self._last = {name: np.zeros((1, 2), np.int64) for name in ("price", "size")}

    def sided(self, trades: Trades, books: Records) -> Trades:
        finished = np.flatnonzero(books["flags"] & F_LAST)
        if not trades.sides.all():
            before = np.searchsorted(books["ts_recv"][finished].astype(np.int64), trades.ns) - 1
            tops = {name: each.repeat(len(before), 0) for name, each in self._last.items()}
            for name, each in tops.items():
                each[before >= 0] = books["levels"][name][finished[before[before >= 0]], 0]
            is_quoted = tops["size"] > 0
            buys = is_quoted[:, ASK] & (trades.prices >= tops["price"][:, ASK])
            sells = is_quoted[:, BID] & (trades.prices <= tops["price"][:, BID])
            is_sound = ~is_quoted.all(1) | (tops["price"][:, BID] < tops["price"][:, ASK])
            guessed = (buys.astype(np.int8) - sells) * is_sound * (trades.prices != 0)
            trades = trades._replace(sides=np.where(trades.sides, trades.sides, guessed))
        if len(finished):
            self._last = {name: books["levels"][name][finished[-1:], 0] for name in self._last}
        return trades


def merged(books: Records, trades: Trades) -> Records:
    if not len(trades.ns):
        return books
    records = np.empty(len(books) + len(trades.ns), MBP10)
    given = books, books["ts_recv"].astype(np.int64), len(books), blank_records(1)
    call("merge_trades", *given, *trades[:3], trades.sides.astype(np.int8), len(trades.ns), records)
    return records
