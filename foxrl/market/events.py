"""Chunks of records to one tape of books and trades, in integer ticks."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.records import ASK, BID, F_LAST, F_MAYBE_BAD_BOOK, F_SNAPSHOT, NANO, Records, quoted, utc

PRICE, SIZE = 0, 1  # the last axis of `levels`
BOOK, TRADE_HALF_TICKS, TRADE_LOTS = 0, 1, 2  # the columns of `events`
MAX_TICKS = 2**29  # so that half ticks, and a bid plus an ask, fit 32 bits
MAX_LOTS = 2**31 - 1
NO_TRADE_YET = -(2**62)
_MAX_CLOCK_STEP_BACK_NS = NANO


class Events(NamedTuple):
    """An event is a finished book (no lots), or a trade with the latest finished book before it.

    Trade lots are positive where the buyer was the aggressor. Trade prices are in half ticks, and odd
    between two ticks, so that an off-grid print compares with any order as its exact price would.
    """

    events: NDArray[np.int32]  # [events, 3]
    event_ns: NDArray[np.int64]
    levels: NDArray[np.int32]  # [books, side, depth, 2]; an empty level is all zero
    book_ns: NDArray[np.int64]
    last_trade_ns: NDArray[np.int64]  # of any trade, with or without a side
    instrument_id: NDArray[np.uint32]
    is_snapshot: NDArray[np.bool_]


def read_events(chunks: Iterable[Records], tick_nano: int) -> Events:
    reader = _Reader(tick_nano)
    parts = [reader.read(records) for records in chunks if len(records)]
    if not reader.books:
        raise FoxrlError(
            "No record has the F_LAST flag (128), so no book is finished. Keep the vendor's flags."
        )
    return Events(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def tradable(levels: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Books that are two-sided, and neither crossed nor locked."""
    bid, ask = levels[:, BID, 0], levels[:, ASK, 0]
    return (bid[:, SIZE] > 0) & (ask[:, SIZE] > 0) & (bid[:, PRICE] < ask[:, PRICE])


class _Reader:
    """Carries over what one chunk must know of those before it."""

    def __init__(self, tick_nano: int) -> None:
        self.tick_nano = tick_nano
        self.books = 0
        self.clock_ns = 0
        self.last_trade_ns = NO_TRADE_YET

    def read(self, records: Records) -> Events:
        time_ns = self._clock(records)
        finished = records["flags"] & F_LAST != 0
        is_trade = records["action"] == b"T"
        last_trade_ns = np.maximum.accumulate(np.where(is_trade, time_ns, self.last_trade_ns))
        book_after = self.books - 1 + np.cumsum(finished)
        book_before = book_after - finished

        aggressor = (records["side"] == b"B").astype(np.int64) - (records["side"] == b"A")
        lots = is_trade * aggressor * np.minimum(records["size"], MAX_LOTS)
        ticks, off_grid = np.divmod(records["price"], self.tick_nano)
        can_fill = (lots != 0) & (book_before >= 0) & (np.abs(ticks) < MAX_TICKS)

        # Each record may give a trade and then a book.
        pairs = np.zeros((len(records), 2, 3), np.int32)
        pairs[:, 0] = np.column_stack([book_before, 2 * ticks + (off_grid != 0), lots])
        pairs[:, 1, BOOK] = book_after
        kept = np.column_stack([can_fill, finished])

        self.books, self.last_trade_ns = int(book_after[-1]) + 1, int(last_trade_ns[-1])
        books = records[finished]
        return Events(
            events=pairs[kept],
            event_ns=np.repeat(time_ns, kept.sum(1)),
            levels=self._levels(books),
            book_ns=time_ns[finished],
            last_trade_ns=last_trade_ns[finished],
            instrument_id=books["instrument_id"].copy(),
            is_snapshot=books["flags"] & F_SNAPSHOT != 0,
        )

    def _clock(self, records: Records) -> NDArray[np.int64]:
        """`ts_recv`, held still over the small steps back that a capture clock can take."""
        stamps = records["ts_recv"].astype(np.int64)
        if (stamps < 0).any():
            raise FoxrlError("A record has no ts_recv, which is foxrl's clock. Keep the vendor's times.")
        time_ns = np.maximum.accumulate(np.maximum(stamps, self.clock_ns))
        late = time_ns - stamps > _MAX_CLOCK_STEP_BACK_NS
        if late.any():
            at = late.argmax()
            raise FoxrlError(
                f"Time runs backwards, from {utc(time_ns[at])} to {utc(stamps[at])}. "
                "Sort the records by ts_recv."
            )
        self.clock_ns = int(time_ns[-1])
        return time_ns

    def _levels(self, books: Records) -> NDArray[Any]:
        levels = books["levels"]
        usable = quoted(levels) & (books["flags"] & F_MAYBE_BAD_BOOK == 0)[:, None, None]
        prices = np.where(usable, levels["price"], 0)
        ticks = prices // self.tick_nano
        for wrong, cause in (
            (ticks * self.tick_nano != prices, "is not a whole number of"),
            (np.abs(ticks) >= MAX_TICKS, f"is beyond the limit of {MAX_TICKS:,}"),
        ):
            if wrong.any():
                at = np.unravel_index(wrong.argmax(), wrong.shape)
                raise FoxrlError(
                    f"The quote {prices[at] / NANO} at {utc(books['ts_recv'][at[0]])} {cause} ticks of "
                    f"{self.tick_nano / NANO}. Check the prices and loader.tick."
                )
        sizes = np.minimum(levels["size"], MAX_LOTS) * usable
        return np.stack([ticks.astype(np.int32), sizes.astype(np.int32)], -1).swapaxes(1, 2).copy()
