"""A live stream's latest events and the rows that they make, in memory that stays in place.

A record passes through the library's code for files. The calls are bound beforehand, since a decision waits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.data import Feed
from foxrl.market.blocks import shows_book_before_fill
from foxrl.market.core.library import DECLARED, bind
from foxrl.market.events import REMOVAL, Events
from foxrl.market.features.chunks import Described
from foxrl.market.order_book import OrderBook
from foxrl.market.records import DEPTH, MBO
from foxrl.market.sampling import ROW, Sampler
from foxrl.native.library import address
from foxrl.native.structs import RESIZED, bytes_of, struct_of

_COUNTS, _ARRAYS, _LIVE_TAPE, _RECORD, _REMOVAL = map(
    DECLARED.struct, ("TapeCounts", "TapeArrays", "LiveTape", "LiveRecord", "PackedRemoval")
)
_TIME_AND_EVENT = struct_of(ROW[["ns", "event"]])
_RECORDS_AHEAD, _FIRST_ROOM = 4096, 1 << 16  # that there is room for; events
_ROWS_AT_ONCE = 16  # more take a slower way


class LiveRecord:
    """Views of the record that has been read. A book's levels are the bids, and then the asks."""

    def __init__(self) -> None:
        self.array = np.zeros(1, _RECORD)
        self.bits, self.kind, self.trade_price, self.trade_lots, self.prices, self.lots = (
            self.array[name].reshape(-1).data for name in _RECORD.names or ()
        )
        self._put_book = struct_of(np.dtype((np.int64, 4 * DEPTH))).pack_into
        self._book_bytes = bytes_of(self.array)[-32 * DEPTH :]

    def put_book(self, prices: list[int], lots: list[int]) -> None:
        self._put_book(self._book_bytes, 0, *prices, *lots)


class Moment(NamedTuple):
    """Events have their numbers in the whole stream."""

    time_ns: int
    event: int  # of the last tradable book
    events: int  # that had come by then
    row: bytes | None = None  # of ROW


class Tape:
    """`describe` writes a row into `row` and `described`. `arrays` are replaced when they grow."""

    SAVED = (
        ("sampler", Sampler),
        ("_orders", OrderBook),
        ("_counts", np.ndarray),
        ("_used", RESIZED),
        ("row", np.ndarray),
    )

    def __init__(self, feed: Feed) -> None:
        self._orders = OrderBook()
        self.sampler = Sampler(feed.tick_nano, feed.snapshot_interval, feed.max_gap_s)
        self._counts = np.array([(0, 0, 0, 0, (0, -1, 1))], _COUNTS)
        self._numbers = self._counts.view(np.int64).data
        self.row, self._new_rows = np.zeros(1, ROW), np.zeros(_ROWS_AT_ONCE, ROW)
        self.described = Described(self.row)
        self.record, self._removal, self._time = LiveRecord(), np.zeros(1, _REMOVAL), np.zeros(1, np.int64)
        self._time_view = self._time.data
        self._row_bytes, self._new_bytes = bytes_of(self.row), bytes_of(self._new_rows)
        self._addresses, self.arrays = np.zeros(1, _ARRAYS), _blank(0)
        self._grow_to(_FIRST_ROOM)
        tape, sampler = (self._addresses, self._counts), self.sampler
        parts = *tape, sampler.state, sampler.segment, self.record.array, self._removal, self._new_rows
        self._live = np.array([tuple(map(address, parts))], _LIVE_TAPE)
        self._describe = bind("describe_on_tape", *tape, self.row, self.described.addresses)
        self._sample_clock = bind("sample_clock", sampler.state, sampler.segment, self._new_rows)
        self._forget_before = bind("forget_before", *tape)
        self._add = bind("add_to_tape", self._live, self._time)
        self._read: Callable[[bytes], int]
        self.touch = sampler.state["price"][0].data  # of the last tradable book, in ticks
        self._untradable_ns = sampler.state["untradable_ns"].data
        self._room = 0

    @property
    def first_event(self) -> int:
        return self._numbers[0]

    @property
    def sizes(self) -> tuple[int, int]:
        """How many events and books it holds."""
        return self._numbers[1], self._numbers[2]

    @property
    def is_tradable(self) -> bool:
        """Whether the last book has two sides that do not meet, and is not flagged as bad."""
        return self._untradable_ns[0] < 0

    def moment(self, time_ns: int) -> Moment:
        return Moment(time_ns, int(self.sampler.segment["last_event"][0]), self._events())

    def rows_before(self, time_ns: int, most: int) -> list[Moment]:
        """Those of the clock, of which at `most` so many are due."""
        if most > _ROWS_AT_ONCE:
            return self.at_rows(self.sampler.rows_before(time_ns))
        return list(map(self._new_moment, range(self._sample_clock(time_ns))))

    def at_rows(self, rows: NDArray[Any]) -> list[Moment]:
        return [self._at(row.tobytes()) for row in rows]

    def read(self, record: bytes, time_ns: int, publisher_id: int) -> None:
        """Into `self.record`. It also changes the book of orders."""
        if not self._room:
            self._make_room(len(record) == MBO.itemsize, publisher_id)
        self._room -= 1
        self._time_view[0] = time_ns
        self._read(record)

    def add(self) -> list[Moment]:
        """Gives the row that `self.record` completes. The clock's rows before it must have been made."""
        return [self._new_moment(0)] if self._add() else []

    def is_sound(self) -> bool:
        """Whether a restored state keeps the libraries within their arrays."""
        first, events, books, removals, cursor = self._numbers[:5]
        used, last = self._used, int(self.sampler.segment["last_event"][0])
        ends = used.queue_news[:, :2].astype(np.int64).cumsum(1)
        return bool(
            0 <= min(first, events, books, removals) <= max(events, books, removals) < len(self.arrays.events)
            and (used.events[:, 0] >= -1).all()
            and (used.events[:, 0] < books).all()
            and ((ends >= 0) & (ends <= removals)).all()
            and all(first <= event <= first + max(events - 1, 0) for event in (cursor, last))
        )

    def begin_another_book(self) -> None:
        self._orders, self._room = OrderBook(), 0

    def describe(self, row: bytes) -> None:
        """Each row once, in order."""
        self._row_bytes[:] = row
        self._describe()

    def forget_before(self, event: int) -> None:
        """That of the last row that was described."""
        self._forget_before(event)

    def _new_moment(self, place: int) -> Moment:
        start = place * ROW.itemsize
        return self._at(self._new_bytes[start : start + ROW.itemsize].tobytes())

    def _at(self, row: bytes) -> Moment:
        time_ns, event = _TIME_AND_EVENT.unpack(row)
        return Moment(time_ns, event, self._events(), row)

    def _events(self) -> int:
        return self._numbers[0] + self._numbers[1]

    def _make_room(self, has_order_ids: bool, publisher_id: int) -> None:
        self._grow_to(max(self._numbers[1:4]) + 2 * _RECORDS_AHEAD)
        self._read = (
            bind("read_order", self._live, self._time, *self._orders.with_room(_RECORDS_AHEAD))
            if has_order_ids
            else bind("read_levels", self._live, self._time, shows_book_before_fill(publisher_id))
        )
        self._room = _RECORDS_AHEAD

    def _grow_to(self, count: int) -> None:
        if count > len(self.arrays.events):
            used, self.arrays = self._used, _blank(2 * count)
            self._addresses[0] = tuple(map(address, cast(Any, self.arrays)))
            for array in cast(Any, self.arrays):  # the first write to a page would hold a decision up
                array[:_RECORDS_AHEAD] = 0
            self._copy_in(used)

    def _copy_in(self, events: Events) -> None:
        pairs: Any = zip(self.arrays, events, strict=True)
        for array, part in pairs:
            array[: len(part)] = part

    @property
    def _used(self) -> Events:
        events, books, removals = self._numbers[1:4]
        arrays: tuple[Any, ...] = self.arrays
        counts = events, events, books, removals, events
        return Events._make(array[:count] for array, count in zip(arrays, counts, strict=True))

    @_used.setter
    def _used(self, events: Events) -> None:
        self._grow_to(max(len(events.events), len(events.levels), len(events.removals)) + 1)
        self._copy_in(events)
        self._room = 0


def _blank(count: int) -> Events:
    return Events(
        np.zeros((count, 3), np.int32),
        np.zeros(count, np.int64),
        np.zeros((count, 2, DEPTH, 2), np.int32),
        np.zeros(count, REMOVAL),
        np.zeros((count, 3), np.int32),
    )
