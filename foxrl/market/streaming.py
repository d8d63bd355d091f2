"""Records one at a time, through the same packing and sampling as a file's."""

from collections import deque
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.data import Feed
from foxrl.errors import FoxrlError
from foxrl.market.blocks import MAX_STEP_BACK_NS, Block, BlockSlice, pack, stats_of
from foxrl.market.events import Events, PackedBooks
from foxrl.market.records import DAY_NS, END_OF_TIME_NS, F_LAST, F_SNAPSHOT, MBP10, RTYPE, utc
from foxrl.market.rows import check_ticks
from foxrl.market.sampling import Sampler
from foxrl.market.sessions import Period, Sessions, end_of, trading_day

_NOTICES = range(0x12, 0x19)  # DBN's record types from status to statistics
_STATUS_RTYPE = 0x12
_STATUS = np.dtype(
    {
        "names": ["instrument_id", "ts_recv", "is_trading"],
        "formats": ["<u4", "<u8", "S1"],
        "offsets": [4, 16, 30],
    }
)


class RowStream:
    """It appends to `news`, in order of time, the events that it has read, each row, and None at a roll.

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
        self._period: Period = (0, END_OF_TIME_NS)
        self._record_ns = self._halted_until_ns = self._until_row = 0
        self._passed_ns = 0  # the clock's rows before it are made

    def push(self, record: Any, instrument_id: int | None, publisher_id: int | None) -> None:
        raw = _bytes_of(record)
        if raw[1] in _NOTICES:
            if raw[1] == _STATUS_RTYPE and len(raw) >= _STATUS.itemsize:
                self._on_status(np.frombuffer(raw, _STATUS, 1)[0], instrument_id)
            return
        fields = np.frombuffer(raw, MBP10)[0]
        book, flags = (int(fields["instrument_id"]), int(fields["publisher_id"])), int(fields["flags"])
        if instrument_id not in (None, book[0]) or publisher_id not in (None, book[1]):
            return
        time_ns = self._time_of(fields, flags)
        rolls = self._book not in (None, book)
        if rolls and (instrument_id is None or (self._book and self._book[0] == book[0])):
            raise FoxrlError(
                f"These records are of several books: (instrument, publisher) {self._book} and {book}. "
                "Choose one, with instrument_id= and publisher_id=."
            )
        self._pass(time_ns, time_ns)
        if not self._book or not self._period[0] <= time_ns < self._period[1]:
            if not (period := self._sessions.period_at(time_ns)):
                return
            self._period = period
        if time_ns < self._halted_until_ns:
            return
        if rolls:
            self.flush()
            self.news.append(None)
        self._book, self._record_ns = book, time_ns
        self._waiting.append(raw)
        self._times.append(time_ns)
        self._until_row -= bool(flags & F_LAST)
        if self._until_row <= 0 and not self.interval_ns:
            self.flush()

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

    def _on_status(self, status: Any, instrument_id: int | None) -> None:
        """Reference: `unhalted` in dataset/periods.py."""
        time_ns, ours = int(status["ts_recv"]), instrument_id or (self._book and self._book[0])
        if ours not in (None, status["instrument_id"]) or time_ns >= END_OF_TIME_NS:
            return
        if status["is_trading"] == b"Y":
            self._halted_until_ns = min(self._halted_until_ns, time_ns)
        elif status["is_trading"] == b"N" and time_ns >= self._halted_until_ns:
            self._pass(time_ns, time_ns)
            self._pause(time_ns)
            self._halted_until_ns = end_of(trading_day(time_ns))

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
        records, times = np.frombuffer(bytearray().join(self._waiting), MBP10), np.array(self._times)
        self._waiting, self._times, slices, done = [], [], [], 0
        while done < len(records):
            block = pack(records, times, np.arange(done, len(records)), times[done])
            packed = range(len(block.heads))
            slices.append(
                BlockSlice(partial(Block, *block), 0, self._book[0], packed, stats_of(block, packed))
            )
            done += len(packed)
        check_ticks(self._feed, slices)
        if count := sum(part.stats.events for part in slices):
            self.news.append(PackedBooks(slices, self._feed.tick_nano).unpack([range(count)]))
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
    if len(raw) not in (MBP10.itemsize, MBP10.itemsize + 8) or raw[1] != RTYPE:  # the eight are ts_out
        raise FoxrlError(
            f"This {type(record).__name__} is not one MBP-10 record. Give a databento MBP10Msg, a row of "
            "to_ndarray(), or its bytes."
        )
    return raw[: MBP10.itemsize]
