"""Sorts chunks of records into blocks, each of one book."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.doubts import Doubt
from foxrl.errors import FoxrlError
from foxrl.market.blocks import MAX_STEP_BACK_NS, Block, is_jump, pack, shows_book_before_fill
from foxrl.market.formats.facts import BAD_TS_RECV, WITHOUT_TS_RECV, OrderCounts
from foxrl.market.order_book import REUSED_ID, TOO_LARGE, UNKNOWN_ID, OrderBook, refuse_levels
from foxrl.market.records import (
    END_OF_TIME_NS,
    F_BAD_TS_RECV,
    F_SNAPSHOT,
    HOUR_NS,
    Records,
    has_order_ids,
    utc,
)
from foxrl.market.ties import trades_first

MAX_BOOKS = 5000
BLOCK_RECORDS = 8192  # at least, unless the hour ends: an episode's first block is read from its start
_MOST_WAITING_BYTES = 1 << 26
_FEWEST_STEPS_BACK, _MOST_STEPS_BACK_SHARE = 3, 0.1
_MOST_RECENT_CHUNKS = 8
_MOST_UNKNOWN_SHARE, _MOST_BAD_TIME_SHARE = 0.02, 0.01
_FAULTS = {
    UNKNOWN_ID: "cancels, changes and fills of unknown orders",
    TOO_LARGE: "cancels or executions larger than their order",
    REUSED_ID: "adds with the id of a resting order",
}


class Packed(NamedTuple):
    publisher_id: int
    instrument_id: int
    record_run: int  # a new one begins after each long silence, and where time jumps back
    block: Block


@dataclass
class _Track:
    record_run: int
    clock_ns: int
    waiting: list[Block] = field(default_factory=list)
    records: int = 0


class Packer:
    """`name` is what messages call the records."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.records = self._without_ts_recv = self._bad_ts_recv = self._first_step_back = 0
        self._order_books: dict[int, OrderBook] = {}
        self._has_given_books, self.opens_book = False, True
        self._recent: deque[tuple[Records, NDArray[np.int64]]] = deque(maxlen=_MOST_RECENT_CHUNKS)
        self._tracks: dict[int, _Track] = {}
        self._record_runs = count()
        self._steps_back = self._waiting_bytes = 0

    def blocks(self, chunks: Iterable[Records]) -> Iterator[Packed]:
        for chunk in self._in_order(chunks):
            if not self.records and len(chunk):
                self.opens_book = not has_order_ids(chunk) or bool(chunk["action"][0] == b"R")
            for start in range(0, len(chunk), 2 * BLOCK_RECORDS):
                yield from self._sort(np.ascontiguousarray(chunk[start : start + 2 * BLOCK_RECORDS]))
            if self._waiting_bytes > _MOST_WAITING_BYTES:
                yield from self._flush(*self._tracks)
        yield from self._flush(*self._tracks)

    @property
    def order_counts(self) -> list[OrderCounts]:
        return [
            OrderCounts(key & 0xFFFF, key >> 16, book.references, int(book.faults[UNKNOWN_ID, 0]))
            for key, book in self._order_books.items()
        ]

    def warnings(self) -> Iterator[str]:
        """Of all the records. Each follows their name."""
        if self._without_ts_recv:
            yield WITHOUT_TS_RECV
        if self._bad_ts_recv > _MOST_BAD_TIME_SHARE * self.records:
            yield BAD_TS_RECV
        if not self._order_books:
            return
        if self._steps_back:
            yield (
                f"has {self._steps_back:,} steps back in time, the first at record "
                f"{self._first_step_back:,}. The records keep their order, and the clock holds still."
            )
        for fault in (TOO_LARGE, REUSED_ID):
            if text := self._fault(fault)[1]:
                yield f"{text} The old order is taken to be gone. Records may be missing or damaged."

    def doubts(self) -> Iterator[Doubt]:
        """Likewise."""
        number, text = self._fault(UNKNOWN_ID)
        references = sum(book.references for book in self._order_books.values())
        if number > _MOST_UNKNOWN_SHARE * references and not self._has_given_books:
            yield Doubt(
                "incomplete_book",
                f"{text} That is {number / references:.1%}, so the rebuilt book is too thin, and queues too "
                "short. Add its opening snapshot, the files before it, or its book file.",
            )

    @property
    def ends_crossed(self) -> bool:
        return not self._has_given_books and any(book.is_crossed for book in self._order_books.values())

    def _fault(self, fault: int) -> tuple[int, str]:
        found = np.array([book.faults[fault] for book in self._order_books.values()]).reshape(-1, 2)
        if not (number := int(found[:, 0].sum())):
            return 0, ""
        return (
            number,
            f"has {number:,} {_FAULTS[fault]}, the first at record {found[found[:, 0] > 0, 1].min():,}.",
        )

    def _sort(self, records: Records) -> Iterator[Packed]:
        times, done = self._times(records), self.records
        sides = records["side"][records["action"] == b"T"]
        if len(odd := sides[~np.isin(sides, [b"A", b"B", b"N", b""])]):
            raise FoxrlError(
                f"{self.name} has a trade whose side is {odd[0].decode('latin-1')!r}. It should be the "
                "aggressor's: B for a buyer, A for a seller, or N for none."
            )
        keys = records["instrument_id"].astype(np.int64) << 16 | records["publisher_id"]
        order = np.argsort(keys, kind="stable")
        same_book = np.diff(keys[order]) == 0
        firsts = np.append(0, np.flatnonzero(~same_book) + 1)
        before = np.append(0, times[order[:-1]])
        before[firsts] = [
            self._tracks[key].clock_ns if key in self._tracks else 0 for key in keys[order[firsts]]
        ]
        steps_back = np.flatnonzero(times[order] < before)
        self._check_order(len(records), order[steps_back[np.append(False, same_book)[steps_back]]])
        repeats = set(steps_back[self._repeat(records, times, order[steps_back])])
        if has_order_ids(records):
            refuse_levels(records, self.name, done)
            self._has_given_books = "levels" in (records.dtype.names or ())
            self.opens_book |= self._has_given_books
        for first, stop in pairwise(sorted({*firsts.tolist(), *repeats, len(order)})):
            key = int(keys[order[first]])
            while first < stop:
                at = order[first]
                yield from self._prepare(
                    key, records[at : at + 1], int(times[at]), first in repeats, done + at + 1
                )
                track, chosen = self._tracks[key], order[first:stop]
                if has_order_ids(records):
                    book = self._order_books[key] = self._order_books.get(key) or OrderBook()
                    block = book.pack(records, times, chosen, track.clock_ns, done)
                else:
                    before_fill = self._shows_book_before_fill(key & 0xFFFF)
                    block = pack(records, times, chosen, track.clock_ns, before_fill)
                track.waiting.append(block)
                track.records += len(block.heads)
                track.clock_ns = int(block.heads["ns"][-1])
                self._waiting_bytes += sum(array.nbytes for array in block)
                first += len(block.heads)

    def _in_order(self, chunks: Iterable[Records]) -> Iterable[Records]:
        return trades_first(chunks)

    def _shows_book_before_fill(self, publisher_id: int) -> bool:
        return shows_book_before_fill(publisher_id)

    def _repeat(
        self, records: Records, times: NDArray[np.int64], steps_back: NDArray[Any]
    ) -> NDArray[np.bool_]:
        """Whether each of these records came before. Its run is then joined to the others as a file's is."""
        while self._recent and self._recent[0][1].max() < times.min() - MAX_STEP_BACK_NS:
            self._recent.popleft()
        seen: set[bytes] = set()
        for earlier, earlier_ns in self._recent if len(steps_back) else ():
            seen.update(record.tobytes() for record in earlier[np.isin(earlier_ns, times[steps_back])])
        self._recent.append((records, times))
        is_repeat = np.zeros(len(records), bool)
        for at in np.flatnonzero(np.isin(times, times[steps_back])) if len(steps_back) else ():
            is_repeat[at] = records[at].tobytes() in seen
            seen.add(records[at].tobytes())
        return is_repeat[steps_back] & (records["flags"][steps_back] & F_SNAPSHOT == 0)

    def _prepare(
        self, key: int, record: Records, time_ns: int, repeats: bool, number: int
    ) -> Iterator[Packed]:
        """Ends the book's block if the next record does not belong in it."""
        track = self._tracks.get(key)
        if track is None or repeats or is_jump(track.clock_ns, time_ns, int(record["flags"][0])):
            if track and time_ns < track.clock_ns and has_order_ids(record):
                raise FoxrlError(
                    f"{self.name} {'repeats records' if repeats else 'is out of order'}: at record "
                    f"{number:,} time runs backwards, from {utc(track.clock_ns)} to {utc(time_ns)}. A book "
                    "can be rebuilt only from the vendor's order, with each record once."
                )
            if track:
                yield from self._flush(key)
            self._tracks[key] = _Track(next(self._record_runs), time_ns)
            if len(self._tracks) > MAX_BOOKS:
                raise FoxrlError(f"{self.name} holds over {MAX_BOOKS:,} books. Request fewer symbols.")
        elif track.records >= BLOCK_RECORDS or time_ns // HOUR_NS > track.clock_ns // HOUR_NS:
            yield from self._flush(key)

    def _flush(self, *keys: int) -> Iterator[Packed]:
        for key in keys:
            track = self._tracks[key]
            if track.waiting:
                block = Block.joined(track.waiting)
                track.waiting, track.records = [], 0
                self._waiting_bytes -= sum(array.nbytes for array in block)
                yield Packed(key & 0xFFFF, key >> 16, track.record_run, block)

    def _times(self, records: Records) -> NDArray[np.int64]:
        times = records["ts_recv"].astype(np.int64)  # the vendor's undefined time becomes -1
        if times.min() <= 0:
            missing = (times <= 0) & (records["ts_event"] != 0)
            times[missing] = records["ts_event"][missing].astype(np.int64)
            self._without_ts_recv += int(missing.sum())
        is_flagged = records["flags"] & (F_BAD_TS_RECV | F_SNAPSHOT) == F_BAD_TS_RECV  # a snapshot has both
        self._bad_ts_recv += int((records["action"][is_flagged] != b"R").sum())
        if times.min() < 0 or times.max() >= END_OF_TIME_NS:
            at = self.records + int(((times < 0) | (times >= END_OF_TIME_NS)).argmax()) + 1
            raise FoxrlError(f"{self.name} has no usable time in record {at:,}. Keep the vendor's ts_recv.")
        return times

    def _check_order(self, records: int, steps_back: NDArray[Any]) -> None:
        if len(steps_back) and not self._steps_back:
            self._first_step_back = self.records + int(steps_back.min()) + 1
        self.records += records
        self._steps_back += len(steps_back)
        if self._steps_back >= max(_FEWEST_STEPS_BACK, _MOST_STEPS_BACK_SHARE * self.records):
            raise FoxrlError(
                f"{self.name} is out of order: time runs backwards at {self._steps_back:,} of its first "
                f"{self.records:,} records, from record {self._first_step_back:,} on. Sort them by ts_recv, "
                "keeping their order on ties."
            )
