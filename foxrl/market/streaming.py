"""Records one at a time, through the same packing and sampling as a file's."""

from collections import deque
from collections.abc import Callable
from numbers import Integral
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from foxrl.contracts.data import Feed
from foxrl.errors import FoxrlError
from foxrl.market.blocks import MAX_STEP_BACK_NS
from foxrl.market.dataset.periods import LONGEST_HALT_NS
from foxrl.market.exchanges import Period
from foxrl.market.formats.facts import Status
from foxrl.market.formats.schemas import ORDERS, SCHEMAS
from foxrl.market.order_book import refuse_levels
from foxrl.market.records import (
    DAY_NS,
    DEPTH,
    END_OF_TIME_NS,
    F_LAST,
    F_MAYBE_BAD_BOOK,
    F_MBP,
    F_SNAPSHOT,
    F_TOB,
    MBO_RTYPE,
    utc,
)
from foxrl.market.repeats import Repeats
from foxrl.market.sampling import Cause
from foxrl.market.sessions import Sessions
from foxrl.market.tape import Moment, Tape
from foxrl.messages import Warnings
from foxrl.native.structs import struct_of

_NOTICES = frozenset(range(0x12, 0x19))  # DBN's record types from status to statistics
_STATUS_RTYPE = 0x12
_ARRAYS, _BYTES = (np.void, np.ndarray), (bytes, bytearray)
_MANY_BOOKS, _MANY_RECORDS = 20_000, 1000  # without a trade; without a finished book
_STATUS = np.dtype(
    {
        "names": ["instrument_id", "ts_recv", "is_trading", "publisher_id"],
        "formats": ["<u4", "<u8", "S1", "<u2"],
        "offsets": [4, 16, 30, 2],
    }
)


class Header(NamedTuple):
    """What MBP-10 and MBO records both have."""

    publisher_id: int
    instrument_id: int
    ts_event: int
    price: int
    size: int
    action: bytes
    side: bytes
    flags: int
    ts_recv: int
    sequence: int


class ClockWentBack(FoxrlError):
    pass


def _header_reader(layout: np.dtype) -> Callable[[bytes], Header]:
    in_memory = [name for name in layout.names or () if name in Header._fields]
    unpack, in_order = struct_of(layout[in_memory]).unpack, itemgetter(*map(in_memory.index, Header._fields))
    return lambda raw: Header._make(in_order(unpack(raw)))


_HEADERS = {schema.rtype: _header_reader(schema.layout) for schema in SCHEMAS}
_SIZES = {schema.rtype: schema.layout.itemsize for schema in SCHEMAS}


class RowStream:
    """It appends a moment to `news` for each row, and one without a row at a roll or where a book of orders
    is lost.
    """

    SAVED = (
        *(("tape", Tape), ("_repeats", Repeats), ("news", deque[Moment]), ("book", tuple[int, int] | None)),
        *(("now_ns", int), ("complete_before_ns", int), ("book_ns", int), ("is_broken", bool)),
        *(("_rtype", int), ("_period", Period), ("_books", int), ("_records", int), ("_trades", int)),
        *(("_record_ns", int), ("_status_ns", int), ("_halted_until_ns", int), ("_passed_ns", int)),
    )

    def __init__(self, feed: Feed, sessions: Sessions, warnings: Warnings) -> None:
        self._sessions, self._warnings, self.tape = sessions, warnings, Tape(feed)
        self.interval_ns = self.tape.sampler.interval_ns
        self._tick_nano, self._repeats = feed.tick_nano, Repeats()
        self.screen: Callable[[Header], None] | None = None  # may change `tape.record` before it is added
        self.news: deque[Moment] = deque()
        self.now_ns = 0  # of the last record or tick
        self.complete_before_ns = 0  # no more records can come with an earlier time
        self.book_ns = 0  # the time that the latest sound book came with
        self.is_broken = False  # whether the last book was not sound
        self.book: tuple[int, int] | None = None  # its instrument and publisher
        self._rtype = 0  # of the first record, and so of all
        self._books = self._records = self._trades = 0
        self._period: Period = (0, END_OF_TIME_NS)
        self._record_ns = self._status_ns = self._halted_until_ns = 0
        self._passed_ns = 0  # the clock's rows before it are made

    @property
    def has_order_ids(self) -> bool:
        return self._rtype == MBO_RTYPE

    @property
    def is_halted(self) -> bool:
        return self.now_ns < self._halted_until_ns

    def is_sound(self) -> bool:
        """Whether a restored state keeps the libraries within their arrays. A call leaves no news behind."""
        return not self.news and self._rtype in (0, *_SIZES)

    def push(self, record: Any, instrument_id: int | None, publisher_id: int | None) -> None:
        raw = bytes_of_record(record)
        if raw[1] in _NOTICES:
            if raw[1] == _STATUS_RTYPE and len(raw) >= _STATUS.itemsize:
                self._on_status(np.frombuffer(raw, _STATUS, 1)[0], instrument_id, publisher_id)
            return
        header = _HEADERS[raw[1]](raw)
        publisher, instrument, happened, _, _, action, _, flags, received, sequence = header
        book = instrument, publisher
        if instrument_id not in (None, instrument) or publisher_id not in (None, publisher):
            return
        own_ns = received if 0 < received < END_OF_TIME_NS else happened
        if own_ns >= END_OF_TIME_NS:
            raise FoxrlError("This record has no usable time. Keep the vendor's ts_recv.")
        self._check_kind(raw, action, flags)
        if self._repeats.has_come(raw, own_ns, action, flags, sequence):
            self._warnings.add("repeated_record", f"A record of {utc(own_ns)} came again. It is passed over.")
            return
        if own_ns < self._record_ns - MAX_STEP_BACK_NS and not flags & F_SNAPSHOT:
            if self.has_order_ids and book == self.book:  # the book must be whole if the policy goes on
                self.tape.read(raw, self._record_ns, publisher)
            raise ClockWentBack(
                f"Time runs backwards, from {utc(self._record_ns)} to {utc(own_ns)}. Feed records in the "
                "order of ts_recv. For another stream, load the policy again."
            )
        time_ns = self._in_order(own_ns, flags)
        rolls = self.book not in (None, book)
        if rolls and (instrument_id is None or (self.book and self.book[0] == instrument)):
            raise FoxrlError(
                f"These records are of several books: (instrument, publisher) {self.book} and {book}. "
                "Choose one, with instrument_id= and publisher_id=."
            )
        self._pass(time_ns, time_ns)
        if rolls:
            self._pause(time_ns, Cause.ROLL)
            self.tape.begin_another_book()
            self.book = book
            self.news.append(self.tape.moment(time_ns))
        is_open = time_ns >= self._halted_until_ns
        if not self.book or not self._period[0] <= time_ns < self._period[1]:
            period = self._sessions.period_at(time_ns)
            self._period, is_open = period or self._period, is_open and period is not None
        if is_open or self.has_order_ids:  # a book of orders goes on changing
            self.tape.read(raw, time_ns, publisher)
        if is_open:
            is_lost = flags & F_MAYBE_BAD_BOOK or (action == b"R" and not flags & F_SNAPSHOT)
            if is_lost and self.has_order_ids:
                self.news.append(self.tape.moment(time_ns))
            self.book, self._record_ns = book, time_ns
            if self.screen:
                self.screen(header)
            self.news += self.tape.add()
            if flags & F_LAST:
                self._watch_the_book(time_ns if flags & F_SNAPSHOT else own_ns)

    def _watch_the_book(self, time_ns: int) -> None:
        prices = self.tape.record.prices
        is_off_grid = prices[0] % self._tick_nano or prices[DEPTH] % self._tick_nano
        if is_off_grid:
            self._warnings.add(
                "off_tick",
                f"The best quotes at {utc(time_ns)} are not whole numbers of the policy's tick. If that "
                "lasts, it stands back as from a stale feed.",
            )
        self.is_broken = bool(is_off_grid) or not self.tape.is_tradable
        if not self.is_broken and time_ns > self.book_ns:
            self.book_ns = time_ns

    def _check_kind(self, raw: bytes, action: bytes, flags: int) -> None:
        if self._rtype not in (0, raw[1]):
            raise FoxrlError("This stream mixes MBP-10 and MBO records. Feed the policy one of the two.")
        self._rtype = raw[1]
        if flags & (F_TOB | F_MBP) and self.has_order_ids:
            refuse_levels(np.frombuffer(raw, ORDERS.layout), "The stream", self._records)
        self._records += not (flags & F_SNAPSHOT and self.has_order_ids)
        self._books += bool(flags & F_LAST)
        self._trades += action == b"T"
        if self._records == _MANY_RECORDS and not self._books:
            self._warnings.add(
                "no_books",
                f"None of the first {_MANY_RECORDS} records has F_LAST, so no book is finished and the "
                "policy never decides. Keep the vendor's flags.",
            )
        if flags & F_LAST and self._books == _MANY_BOOKS and not self._trades:
            self._warnings.add(
                "no_trades",
                f"None of the first {_MANY_BOOKS} books came with a trade. The policy's inputs and its "
                "paper fills need the trades too.",
            )

    def tick(self, now_ns: int) -> None:
        """Every record up to and at this time has been pushed."""
        if (
            not isinstance(now_ns, (int, Integral))  # the first is quicker
            or not max(self._record_ns - DAY_NS, DAY_NS * 365) < now_ns < END_OF_TIME_NS
        ):
            raise FoxrlError(
                f"now_ns={now_ns!r} is not possible. Give whole nanoseconds since 1970, as the records do."
            )
        self._pass(int(now_ns), int(now_ns) + 1)

    def _pass(self, now_ns: int, before_ns: int) -> None:
        if now_ns > self.now_ns:
            self.now_ns = now_ns
        if before_ns > self.complete_before_ns:
            self.complete_before_ns = before_ns
        if now_ns >= self._period[1]:
            self._pause(self._period[1])
        if self.interval_ns:
            last_row_ns = (before_ns - 1) // self.interval_ns * self.interval_ns
            if last_row_ns >= self._passed_ns:
                most = (last_row_ns - self._passed_ns) // self.interval_ns + 1
                self.news += self.tape.rows_before(before_ns, most)
                self._passed_ns = last_row_ns + 1

    def _pause(self, time_ns: int, cause: int = Cause.CLOSED) -> None:
        self.news += self.tape.at_rows(self.tape.sampler.pause(time_ns, cause))

    def _on_status(self, status: Any, instrument_id: int | None, publisher_id: int | None) -> None:
        """Reference: `unhalted` in dataset/periods.py."""
        time_ns, ours = int(status["ts_recv"]), instrument_id or (self.book and self.book[0])
        if ours not in (None, status["instrument_id"]) or time_ns >= END_OF_TIME_NS:
            return
        if not Status(*status.tolist()).is_of(publisher_id or (self.book[1] if self.book else 0)):
            return
        if time_ns < self._status_ns:  # a reconnection brings it again
            return
        self._status_ns = time_ns
        if status["is_trading"] == b"Y":
            self._halted_until_ns = min(self._halted_until_ns, time_ns)
        elif status["is_trading"] == b"N" and time_ns >= self._halted_until_ns:
            self._pass(time_ns, time_ns)
            self._pause(time_ns)
            self._halted_until_ns = time_ns + LONGEST_HALT_NS

    def _in_order(self, time_ns: int, flags: int) -> int:
        if self._record_ns <= time_ns and self._passed_ns <= time_ns:
            return time_ns
        latest_ns = max(self._record_ns, self._passed_ns)
        if not flags & F_SNAPSHOT:
            self._warnings.add(
                "record_out_of_order",
                f"A record came {(latest_ns - time_ns) / 1e6:g} ms behind an earlier record or tick, and "
                "counts as coming after it. Feed records in the order of ts_recv.",
            )
        return latest_ns


def bytes_of_record(record: Any) -> bytes:
    """Of a record, or of a notice such as a symbol mapping."""
    if isinstance(record, _ARRAYS):
        raw = record.tobytes()
    else:
        raw = bytes(record) if isinstance(record, _BYTES) or hasattr(record, "rtype") else b""
    rtype = raw[1] if len(raw) > 1 else 0
    if rtype in _NOTICES:
        return raw
    size = _SIZES.get(rtype)
    if not size or len(raw) not in (size, size + 8):  # the eight are ts_out
        raise FoxrlError(
            f"This {type(record).__name__} is not one MBP-10 record, nor one of MBO. Give a databento "
            "MBP10Msg or MBOMsg, a row of to_ndarray(), its bytes, or a plain book or trade as a dict."
        )
    return raw[:size]
