"""Puts trades among a book's records, each before the book that may show its effect."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import MAX_LOTS
from foxrl.market.records import ASK, BID, F_LAST, MBP10, Records, blank_records

_WHOLE_RECORD = np.dtype((np.void, MBP10.itemsize))  # NumPy copies structs field by field
_LETTERS = np.array([b"N", b"B", b"A"])  # by the aggressor's sign


class Trades(NamedTuple):
    """In order of time."""

    ns: NDArray[np.int64]
    prices: NDArray[np.int64]
    lots: NDArray[np.float64]
    sides: NDArray[Any]  # the aggressor's: 1, -1, or 0 if it is not known

    @classmethod
    def joined(cls, parts: Sequence["Trades"]) -> "Trades":
        whole = [np.concatenate(column) for column in zip(NO_TRADES, *parts, strict=True)]
        order = np.argsort(whole[0], kind="stable")
        return cls._make(column[order] for column in whole)


NO_TRADES = Trades(*np.empty((2, 0), np.int64), np.empty(0), np.empty(0, np.int8))


class QuoteRule:
    """Gives a trade the side of the quote that it met: that of the last book before its time."""

    def __init__(self) -> None:
        self._last = blank_records(1)["levels"][:, 0]

    def sided(self, trades: Trades, books: Records) -> Trades:
        finished = np.flatnonzero(books["flags"] & F_LAST)
        if not trades.sides.all():
            before = np.searchsorted(books["ts_recv"][finished].astype(np.int64), trades.ns) - 1
            tops = self._last.repeat(len(before))
            tops[before >= 0] = books["levels"][:, 0][finished[before[before >= 0]]]
            is_quoted = tops["size"] > 0
            buys = is_quoted[:, ASK] & (trades.prices >= tops["price"][:, ASK])
            sells = is_quoted[:, BID] & (trades.prices <= tops["price"][:, BID])
            is_sound = ~is_quoted.all(1) | (tops["price"][:, BID] < tops["price"][:, ASK])
            guessed = (buys.astype(np.int8) - sells) * is_sound * (trades.prices != 0)
            trades = trades._replace(sides=np.where(trades.sides, trades.sides, guessed))
        if len(finished):
            self._last = books["levels"][:, 0][finished[-1:]]
        return trades


def merged(books: Records, trades: Trades) -> Records:
    """At one time, trades come first. Otherwise each would shorten a queue twice."""
    if not len(trades.ns):
        return books
    places = np.searchsorted(books["ts_recv"].astype(np.int64), trades.ns) + np.arange(len(trades.ns))
    records, is_book = (
        np.empty(len(books) + len(places), _WHOLE_RECORD),
        np.ones(len(books) + len(places), bool),
    )
    is_book[places] = False
    records[is_book], records[places] = books.view(_WHOLE_RECORD), blank_records(1).view(_WHOLE_RECORD)
    whole = records.view(MBP10)
    whole["action"][places], whole["side"][places] = b"T", _LETTERS[trades.sides]
    whole["ts_recv"][places], whole["price"][places] = trades.ns, trades.prices
    whole["size"][places] = trades.lots.clip(max=MAX_LOTS)
    return whole
