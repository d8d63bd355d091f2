"""One book that is rebuilt from level updates. core/level_book.h has the rules, and this holds the memory."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foxrl.market.core.library import DECLARED, call
from foxrl.market.records import DEPTH, F_LAST, MBP10, UNDEFINED_PRICE, Records, blank_records

_LEVEL, _STATE = map(DECLARED.struct, ("UpdatedLevel", "LevelBookState"))


class LevelBook:
    """Call `update` with each chunk of one instrument's rows, in the file's order, and then `finish`.

    Both return MBP-10 records: one for each time after whose rows the top ten levels differ. So the book of a
    chunk's last time comes from the next call. Both of a record's times are its rows', and its ids are 0.

    A snapshot replaces the book. With `has_snapshots`, rows before the first are skipped. Without, the book
    starts empty. No side shows more levels than the latest snapshot did.
    """

    def __init__(self, has_snapshots: bool) -> None:
        self._state = np.zeros(1, _STATE)
        self._state["awaits_snapshot"], self._state["known_from"] = has_snapshots, UNDEFINED_PRICE
        self._state["most_levels"] = self._state["depth"] = DEPTH
        self._levels: NDArray[Any] = np.zeros((2, 0), _LEVEL)
        self._blank = blank_records(1)
        self._blank["flags"] = F_LAST

    @property
    def depth(self) -> int:
        """For `Facts.depth`: a side that shows this many levels may go on unseen."""
        return int(self._state["depth"][0])

    @property
    def skipped(self) -> int:
        """Rows before the first snapshot."""
        return int(self._state["skipped"][0])

    @property
    def repairs(self) -> int:
        """Levels that were dropped because a later one of the other side reached them."""
        return int(self._state["repairs"][0])

    @property
    def beyond_snapshot(self) -> int:
        """Books that show a price beyond the snapshot's last, where a level that never changed is missing."""
        return int(self._state["beyond_snapshot"][0])

    def update(
        self, ns: ArrayLike, sides: ArrayLike, prices: ArrayLike, lots: ArrayLike, is_snapshot: ArrayLike
    ) -> Records:
        """A side is +1 for a bid and -1 for an ask. Prices are in 1e-9. Lots are the new size, or 0."""
        given = np.broadcast_arrays(ns, sides, prices, lots, is_snapshot)
        kinds = np.int64, np.int8, np.int64, np.int64, np.bool_
        columns: list[NDArray[Any]] = list(map(np.ascontiguousarray, given, kinds))
        count = len(columns[0])
        self._make_room(count)
        return self._books("update_levels", count, *columns, count)

    def finish(self) -> Records:
        return self._books("close_levels", 1)

    def _books(self, function: str, most: int, *rows: Any) -> Records:
        books = np.empty(most, MBP10)
        book = self._state, self._levels, self._levels.shape[1], self._blank
        return books[: call(function, *book, books, *rows)]

    def _make_room(self, rows: int) -> None:
        """A row moves one end of a side by one place at most."""
        first, stop = self._state["first"][0], self._state["stop"][0]
        if rows <= first.min() and stop.max() + rows <= self._levels.shape[1]:
            return
        held, counts = self._levels, stop - first
        self._levels = np.empty((2, counts.max() + 4 * rows), _LEVEL)
        for side, count in enumerate(counts):
            self._levels[side, 2 * rows :][:count] = held[side, first[side] : stop[side]]
        first[:], stop[:] = 2 * rows, 2 * rows + counts
