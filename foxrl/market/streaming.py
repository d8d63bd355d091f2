"""Records one at a time, through the same packing and sampling as a file's."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.data import Feed
from foxrl.errors import FoxrlError
from foxrl.market.blocks import MAX_STEP_BACK_NS, Block, BlockSlice, pack, stats_of
from foxrl.market.dataset.sessions import Period, Sessions
from foxrl.market.events import Events, PackedBooks
from foxrl.market.records import END_OF_TIME_NS, F_LAST, F_SNAPSHOT, MBP10, RTYPE, utc
from foxrl.market.rows import check_ticks
from foxrl.market.sampling import Sampler

_NOTICES = range(0x12, 0x19)  # DBN's record types from status to statistics


class RowStream:
    """Records wait until there are enough to end a row, so most cost only a copy."""

    def __init__(self, feed: Feed, sessions: Sessions) -> None:
        self._feed, self._sessions = feed, sessions
        self._sampler = Sampler(feed.tick_nano, feed.snapshot_interval, feed.max_gap_s)
        self._waiting: list[bytes] = []
        self._times: list[int] = []
        self._book: tuple[int, int] | None = None
        self._period: Period = (0, 0)
        self._clock_ns = self._until_row = 0
        self._follows_break = False

    def push(
        self, record: Any, instrument_id: int | None, publisher_id: int | None
    ) -> tuple[Events | None, NDArray[Any] | None]:
        """The events since the last that it gave, and the row that this record ends."""
        if (raw := _bytes_of(record)) is None:
            return None, None
        fields = np.frombuffer(raw, MBP10)[0]
        book, flags = (int(fields["instrument_id"]), int(fields["publisher_id"])), int(fields["flags"])
        if instrument_id not in (None, book[0]) or publisher_id not in (None, book[1]):
            return None, None
        time_ns = self._time_of(fields, flags)
        rolls = self._book not in (None, book)
        if rolls and (instrument_id is None or (self._book and self._book[0] == book[0])):
            raise FoxrlError(
                f"These records are of several books: (instrument, publisher) {self._book} and {book}. "
                "Choose one, with instrument_id= and publisher_id=."
            )
        if rolls or not self._period[0] <= time_ns < self._period[1]:
            if not (period := self._sessions.period_at(time_ns)):
                return None, None
            self._flush()  # those end no row, and the episode that they belong to is over
            self._period, self._follows_break = period, True
        self._book, self._clock_ns = book, time_ns
        self._waiting.append(raw)
        self._times.append(time_ns)
        self._until_row -= bool(flags & F_LAST)
        return self._flush() if self._until_row <= 0 else (None, None)

    def _time_of(self, record: Any, flags: int) -> int:
        received, happened = int(record["ts_recv"]), int(record["ts_event"])
        time_ns = received if 0 < received < END_OF_TIME_NS else happened
        if time_ns >= END_OF_TIME_NS:
            raise FoxrlError("This record has no usable time. Keep the vendor's ts_recv.")
        if time_ns < self._clock_ns - MAX_STEP_BACK_NS and not flags & F_SNAPSHOT:
            raise FoxrlError(
                f"Time runs backwards, from {utc(self._clock_ns)} to {utc(time_ns)}. Feed records in the "
                "order of ts_recv. For another stream, load the policy again."
            )
        return max(time_ns, self._clock_ns)

    def _flush(self) -> tuple[Events | None, NDArray[Any] | None]:
        if not (self._waiting and self._book):
            return None, None
        records, times = np.frombuffer(bytearray().join(self._waiting), MBP10), np.array(self._times)
        self._waiting, self._times, slices, done = [], [], [], 0
        while done < len(records):
            block = pack(records, times, np.arange(done, len(records)), times[done])
            packed = range(len(block.heads))
            slices.append(
                BlockSlice(
                    partial(Block, *block),
                    0,
                    self._book[0],
                    packed,
                    stats_of(block, packed),
                    self._follows_break,
                )
            )
            done, self._follows_break = done + len(packed), False
        check_ticks(self._feed, slices)
        rows = list(self._sampler.rows(slices))[-1]
        self._until_row, count = self._sampler.books_until_row, sum(part.stats.events for part in slices)
        events = PackedBooks(slices, self._feed.tick_nano).unpack([range(count)]) if count else None
        return events, rows if len(rows) else None


def _bytes_of(record: Any) -> bytes | None:
    """None for a notice, such as a symbol mapping."""
    is_binary = isinstance(record, np.void | np.ndarray | bytes | bytearray) or hasattr(record, "rtype")
    raw = (
        b""
        if not is_binary
        else record.tobytes()
        if isinstance(record, np.void | np.ndarray)
        else bytes(record)
    )
    if len(raw) > 1 and raw[1] in _NOTICES:
        return None
    if len(raw) not in (MBP10.itemsize, MBP10.itemsize + 8) or raw[1] != RTYPE:  # the eight are ts_out
        raise FoxrlError(
            f"This {type(record).__name__} is not one MBP-10 record. Give a databento MBP10Msg, a row of "
            "to_ndarray(), or its bytes."
        )
    return raw[: MBP10.itemsize]
