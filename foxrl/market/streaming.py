"""Records one at a time, through the same packing and sampling as a file's."""

import logging
from collections import deque
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.data import Feed
from foxrl.errors import FoxrlError
from foxrl.market.blocks import MAX_STEP_BACK_NS, BlockSlice, pack, shows_book_before_fill
from foxrl.market.dataset.periods import LONGEST_HALT_NS
from foxrl.market.events import Events, PackedBooks
from foxrl.market.formats.facts import Status
from foxrl.market.formats.schemas import ORDERS, SCHEMAS
from foxrl.market.order_book import OrderBook, refuse_levels
from foxrl.market.records import (
    DAY_NS,
    END_OF_TIME_NS,
    F_LAST,
    F_MAYBE_BAD_BOOK,
    F_MBP,
    F_SNAPSHOT,
    F_TOB,
    utc,
)
from foxrl.market.rows import check_ticks
from foxrl.market.sampling import Sampler
from foxrl.market.sessions import Period, Sessions

log = logging.getLogger(__name__)

_NOTICES = range(0x12, 0x19)  # DBN's record types from status to statistics
_STATUS_RTYPE = 0x12
_SCHEMAS = {schema.rtype: schema for schema in SCHEMAS}
_MANY_BOOKS, _MANY_RECORDS = 20_000, 1000  # without a trade; without a finished book
_STATUS = np.dtype(
    {
        "names": ["instrument_id", "ts_recv", "is_trading", "publisher_id"],
        "formats": ["<u4", "<u8", "S1", "<u2"],
        "offsets": [4, 16, 30, 2],
    }
)


class RowStream:
    """It appends to `news`, in order of time, the events that it has read, each row, and None at a roll or
    where a book of orders is lost.

    Records wait until they can end a row, so most cost only a copy.
    """

    def __init__(self, feed: Feed, sessions: Sessions) -> None:
        self._feed, self._sessions = feed, sessions
        self._sampler = Sampler(feed.tick_nano, feed.snapshot_interval, feed.max_gap_s)
        self.interval_ns = self._sampler.interval_ns
        self.news: deque[Events | NDArray[Any] | None] = deque()
        self.now_ns = 0  # of the last record or tick
        self.complete_before_ns = 0  # no more records can come with an earlier time
        self._waiting: list[bytes] = []
        self._times: list[int] = []
        self._book: tuple[int, int] | None = None
        self._layout: Any = None  # of the first record, and so of all
        self._orders = OrderBook()
        self._books = self._records = self._trades = 0
        self._period: Period = (0, END_OF_TIME_NS)
        self._record_ns = self._halted_until_ns = self._until_row = 0
        self._passed_ns = 0  # the clock's rows before it are made

    @property
    def has_order_ids(self) -> bool:
        return bool(self._layout == ORDERS.layout)

    def push(self, record: Any, instrument_id: int | None, publisher_id: int | None) -> None:
        raw = _bytes_of(record)
        if raw[1] in _NOTICES:
            if raw[1] == _STATUS_RTYPE and len(raw) >= _STATUS.itemsize:
                self._on_status(np.frombuffer(raw, _STATUS, 1)[0], instrument_id, publisher_id)
            return
        records = np.frombuffer(raw, _SCHEMAS[raw[1]].layout)
        fields = records[0]
        book, flags = (int(fields["instrument_id"]), int(fields["publisher_id"])), int(fields["flags"])
        if instrument_id not in (None, book[0]) or publisher_id not in (None, book[1]):
            return
        self._check_kind(records)
        time_ns = self._time_of(fields, flags)
        rolls = self._book not in (None, book)
        if rolls and (instrument_id is None or (self._book and self._book[0] == book[0])):
            raise FoxrlError(
                f"These records are of several books: (instrument, publisher) {self._book} and {book}. "
                "Choose one, with instrument_id= and publisher_id=."
            )
        self._pass(time_ns, time_ns)
        if rolls:
            self.flush()
            self._orders, self._book = OrderBook(), book
            self.news.append(None)
        is_open = True
        if not self._book or not self._period[0] <= time_ns < self._period[1]:
            period = self._sessions.period_at(time_ns)
            self._period, is_open = period or self._period, period is not None
        if not is_open or time_ns < self._halted_until_ns:
            if self.has_order_ids:  # the book goes on changing
                self.flush()
                self._orders.pack(records.copy(), np.array([time_ns]), np.arange(1), time_ns)
            return
        is_cleared = fields["action"] == b"R" and not flags & F_SNAPSHOT
        if self.has_order_ids and (is_cleared or flags & F_MAYBE_BAD_BOOK):
            self.flush()
            self.news.append(None)
        self._book, self._record_ns = book, time_ns
        self._waiting.append(raw)
        self._times.append(time_ns)
        self._until_row -= bool(flags & F_LAST)
        if self._until_row <= 0 and not self.interval_ns:
            self.flush()

    def _check_kind(self, records: Any) -> None:
        if self._layout is not None and records.dtype != self._layout:
            raise FoxrlError("This stream mixes MBP-10 and MBO records. Feed the policy one of the two.")
        self._layout, flags = records.dtype, int(records["flags"][0])
        if self.has_order_ids and flags & (F_TOB | F_MBP):
            refuse_levels(records, "The stream", self._records)
        self._records += not (self.has_order_ids and flags & F_SNAPSHOT)
        self._books += bool(flags & F_LAST)
        self._trades += records["action"][0] == b"T"
        if self._records == _MANY_RECORDS and not self._books:
            log.warning(
                "None of the first %d records has F_LAST, so no book is finished and the policy never "
                "decides. Keep the vendor's flags.",
                _MANY_RECORDS,
            )
        if flags & F_LAST and self._books == _MANY_BOOKS and not self._trades:
            log.warning(
                "None of the first %d books came with a trade. The policy's inputs and its paper fills "
                "need the trades too.",
                _MANY_BOOKS,
            )

    def tick(self, now_ns: int) -> None:
        """Every record up to and at this time has been pushed."""
        if (
            not isinstance(now_ns, Integral)
            or not max(self._record_ns - DAY_NS, DAY_NS * 365) < now_ns < END_OF_TIME_NS
        ):
            raise FoxrlError(
                f"now_ns={now_ns!r} is not possible. Give whole nanoseconds since 1970, as the records do."
            )
        self._pass(int(now_ns), int(now_ns) + 1)

    def _pass(self, now_ns: int, before_ns: int) -> None:
        self.now_ns, self.complete_before_ns = (
            max(self.now_ns, now_ns),
            max(self.complete_before_ns, before_ns),
        )
        if now_ns >= self._period[1]:
            self._pause(self._period[1])
        if self.interval_ns:
            last_row_ns = (before_ns - 1) // self.interval_ns * self.interval_ns
            if last_row_ns >= self._passed_ns:
                self.flush()
                self._add(self._sampler.rows_before(before_ns))
                self._passed_ns = last_row_ns + 1

    def _pause(self, time_ns: int) -> None:
        self.flush()
        self._add(self._sampler.pause(time_ns))

    def _on_status(self, status: Any, instrument_id: int | None, publisher_id: int | None) -> None:
        """Reference: `unhalted` in dataset/periods.py."""
        time_ns, ours = int(status["ts_recv"]), instrument_id or (self._book and self._book[0])
        if ours not in (None, status["instrument_id"]) or time_ns >= END_OF_TIME_NS:
            return
        if not Status(*status.tolist()).is_of(publisher_id or (self._book[1] if self._book else 0)):
            return
        if status["is_trading"] == b"Y":
            self._halted_until_ns = min(self._halted_until_ns, time_ns)
        elif status["is_trading"] == b"N" and time_ns >= self._halted_until_ns:
            self._pass(time_ns, time_ns)
            self._pause(time_ns)
            self._halted_until_ns = time_ns + LONGEST_HALT_NS

    def _time_of(self, record: Any, flags: int) -> int:
        received, happened = int(record["ts_recv"]), int(record["ts_event"])
        time_ns = received if 0 < received < END_OF_TIME_NS else happened
        if time_ns >= END_OF_TIME_NS:
            raise FoxrlError("This record has no usable time. Keep the vendor's ts_recv.")
        if time_ns < self._record_ns - MAX_STEP_BACK_NS and not flags & F_SNAPSHOT:
            raise FoxrlError(
                f"Time runs backwards, from {utc(self._record_ns)} to {utc(time_ns)}. Feed records in the "
                "order of ts_recv. For another stream, load the policy again."
            )
        return max(time_ns, self._record_ns, self._passed_ns)

    def flush(self) -> None:
        """Reads the records that wait."""
        if not (self._waiting and self._book):
            return
        records, times = np.frombuffer(bytearray().join(self._waiting), self._layout), np.array(self._times)
        self._waiting, self._times, slices, done = [], [], [], 0
        while done < len(records):
            rest = records, times, np.arange(done, len(records)), times[done]
            block = (
                self._orders.pack(*rest)
                if self.has_order_ids
                else pack(*rest, shows_book_before_fill(self._book[1]))
            )
            slices.append(BlockSlice.holding(block, self._book[0]))
            done += len(block.heads)
        check_ticks(self._feed, slices)
        books = PackedBooks(slices, self._feed.tick_nano, self.has_order_ids)
        if books.events or books.removals:
            self.news.append(books.everything())
        for block_slice in slices:
            self._add(self._sampler.rows_of(block_slice))
        self._until_row = self._sampler.books_until_row

    def _add(self, rows: NDArray[Any]) -> None:
        self.news.extend(rows[:, None])


def _bytes_of(record: Any) -> bytes:
    """Of a record, or of a notice such as a symbol mapping."""
    is_binary = isinstance(record, np.void | np.ndarray | bytes | bytearray) or hasattr(record, "rtype")
    raw = (
        b""
        if not is_binary
        else record.tobytes()
        if isinstance(record, np.void | np.ndarray)
        else bytes(record)
    )
    if len(raw) > 1 and raw[1] in _NOTICES:
        return raw
    size = _SCHEMAS[raw[1]].layout.itemsize if len(raw) > 1 and raw[1] in _SCHEMAS else -1
    if len(raw) not in (size, size + 8):  # the eight are ts_out
        raise FoxrlError(
            f"This {type(record).__name__} is not one MBP-10 record, nor one of MBO. Give a databento "
            "MBP10Msg or MBOMsg, a row of to_ndarray(), or its bytes."
        )
    return raw[:size]
