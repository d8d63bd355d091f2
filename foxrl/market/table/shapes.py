"""Books from the rows of each shape of table. The rows of one time always come together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.doubts import Doubt
from foxrl.market.core.library import call
from foxrl.market.level_book import LevelBook
from foxrl.market.records import ASK, BID, DEPTH, MBP10, NANO, Records, blank_records
from foxrl.market.table.parsing import Rows
from foxrl.native.structs import concatenated

_MOST_REPAIRED_SHARE = 0.01


class Books:
    """Of one instrument."""

    depth = DEPTH
    most_lots = 0  # that a level has shown

    def of(self, rows: Rows, lots: NDArray[np.int64]) -> Records:
        """`lots` stand for the rows' sizes."""
        raise NotImplementedError

    def notes(self) -> Iterator[str | Doubt]:
        """Warnings and doubts, which follow the file's name."""
        return iter(())


class Snapshots(Books):
    def of(self, rows: Rows, lots: NDArray[np.int64]) -> Records:
        self.depth, kept = len(lots), slice(None) if rows["is_book"].all() else rows["is_book"]
        times_ns, self.most_lots = rows["ns"][kept], max(self.most_lots, int(lots.max()))
        # Of the books of a whole second, no order can be shown to meet any but the last.
        is_finished = _is_last_of_its_time(times_ns) | (times_ns % NANO != 0)
        return _records(times_ns, rows["price"][..., kept], lots[..., kept], is_finished)


class QuoteUpdates(Books):
    depth = 1

    def __init__(self) -> None:
        self._prices, self._lots = np.zeros((2, 2), np.int64)

    def of(self, rows: Rows, lots: NDArray[np.int64]) -> Records:
        kept, self.most_lots = np.flatnonzero(rows["side"]), max(self.most_lots, int(lots.max()))
        updates = np.arange(2, len(kept) + 2) * (rows["side"][kept] == np.array([[1], [-1]]))
        # The two quotes that stood before these rows come first.
        latest = np.maximum(np.maximum.accumulate(updates, axis=1), [[BID], [ASK]])
        prices = np.append(self._prices, rows["price"][kept])[latest]
        lots = np.append(self._lots, lots[kept])[latest]
        if len(kept):
            self._prices, self._lots = prices[:, -1], lots[:, -1]
        # Between the rows of one time, one side is new and the other stale.
        return _records(rows["ns"][kept], prices[None], lots[None], _is_last_of_its_time(rows["ns"][kept]))


class LevelUpdates(Books):
    def __init__(self, has_snapshots: bool) -> None:
        self._book, self._rows, self._opens_whole = LevelBook(has_snapshots), 0, has_snapshots

    def of(self, rows: Rows, lots: NDArray[np.int64]) -> Records:
        kept = slice(None) if rows["side"].all() else rows["side"] != 0
        times_ns, sides, prices, is_snapshot = (
            rows[name][kept] for name in ("ns", "side", "price", "is_snapshot")
        )
        if not self._rows and len(sides):
            self._opens_whole |= len(set(sides[times_ns == times_ns[0]].tolist())) == 2
        self._rows += len(sides)
        books = self._book.update(times_ns, sides, prices, lots[kept], is_snapshot)
        books = concatenated([books, self._book.finish()])
        self.depth = self._book.depth
        if lots.max() > self.most_lots:  # an outsize order far from the touch may never show
            self.most_lots = int(books["levels"]["size"].max(initial=self.most_lots))
        return books

    def notes(self) -> Iterator[str | Doubt]:
        book = self._book
        if book.skipped:
            yield f"has {book.skipped:,} level updates before its first snapshot, which are left out."
        if book.beyond_snapshot:
            yield f"has {book.beyond_snapshot:,} books that reach beyond the snapshot, and may lack levels."
        repairs = f"has {book.repairs:,} levels that the other side reached, so their deletes were lost."
        if book.repairs > _MOST_REPAIRED_SHARE * self._rows:
            yield Doubt("incomplete_book", f"{repairs} Other updates may be lost too. Get the data again.")
        elif book.repairs:
            yield f"{repairs} They are dropped."
        if not self._opens_whole:
            yield Doubt(
                "incomplete_book",
                "does not open with a whole book, so levels that never change are missing, and queues are "
                "too short. Begin each file with a snapshot, and mark it by loader.columns.is_snapshot.",
            )


def _is_last_of_its_time(times_ns: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.diff(times_ns, append=0) != 0


def _records(times_ns: NDArray[Any], prices: NDArray[Any], lots: NDArray[Any], is_finished: Any) -> Records:
    """Prices and lots are [depth, side, rows]."""
    records = np.empty(len(times_ns), MBP10)
    columns = map(np.ascontiguousarray, (times_ns, is_finished, prices, lots))
    call("write_books", blank_records(1), *columns, len(prices), len(records), records)
    return records
