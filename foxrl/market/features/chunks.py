"""Gives decision rows their books and trades, as features take them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.events import PRICE, SIZE, TRADE_HALF_TICKS, TRADE_LOTS, Events
from foxrl.market.rows import Market
from foxrl.market.sampling import FEATURES

_MOST_ROWS, _MOST_EVENTS = 1 << 13, 1 << 18  # of a chunk


class Chunker:
    """It takes events and rows in their order, and each row after the event of its book."""

    def __init__(self, first_event: int = 0, units_a_tick: int = 1) -> None:
        self._events, self._units_a_tick = first_event, units_a_tick
        # For each book that a row may still have: its event, its levels, and the trading until then:
        # the lots bought, those sold, and their turnover. A sum may wrap, since only differences count.
        self._books: list[tuple[NDArray[Any], ...]] = []
        self._traded, self._traded_at_row, self._segment = np.zeros(3, np.int64), np.zeros(3, np.int64), -1

    def add(self, events: Events) -> None:
        lots = events.events[:, TRADE_LOTS].astype(np.int64)
        turnover = np.abs(lots) * events.events[:, TRADE_HALF_TICKS]
        traded = self._traded + np.column_stack([lots.clip(0), (-lots).clip(0), turnover]).cumsum(0)
        books = np.flatnonzero(lots == 0)
        self._books.append((self._events + books, events.levels, traded[books]))
        self._events, self._traded = self._events + len(lots), traded[-1] if len(lots) else self._traded

    def chunk(self, rows: NDArray[Any]) -> Rows:
        book_events, levels, traded = map(np.concatenate, zip(*self._books, strict=True))
        books = np.searchsorted(book_events, rows["event"])
        is_first = np.diff(rows["segment"], prepend=self._segment) != 0
        volumes = np.diff(traded[books], axis=0, prepend=[self._traded_at_row]) * ~is_first[:, None]
        self._books = [tuple(array[books[-1] :] for array in (book_events, levels, traded))]
        self._traded_at_row, self._segment = traded[books[-1]], rows["segment"][-1]

        shown = levels[books]
        arrays = [np.array(rows["ns"]), is_first, shown[..., PRICE] / self._units_a_tick]
        arrays += [shown[..., SIZE].astype(np.float64), *(volumes / [1, 1, 2 * self._units_a_tick]).T]
        basic = {name: np.array(rows[name]) for name in FEATURES}
        for array in (*arrays, *basic.values()):
            array.flags.writeable = False  # all features share them
        return Rows._make([*arrays, basic])


def chunks_of(market: Market) -> Iterator[Rows]:
    events = market.row_event
    chunker, done = Chunker(int(events[0]), market.units_a_tick), events[0]
    by_events = np.searchsorted(events, np.arange(events[0], events[-1], _MOST_EVENTS))
    for first, stop in pairwise(np.unique([*range(0, len(market), _MOST_ROWS), *by_events, len(market)])):
        if events[stop - 1] >= done:
            chunker.add(market.books.unpack([range(done, events[stop - 1] + 1)]))
            done = events[stop - 1] + 1
        yield chunker.chunk(market.rows[first:stop])


def part_of(rows: Rows, part: slice) -> Rows:
    basic = {name: values[part] for name, values in rows.basic.items()}
    return Rows._make([*(array[part] for array in rows[:-1]), basic])
