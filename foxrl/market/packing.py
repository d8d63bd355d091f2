"""Sorts chunks of records into blocks, each of one book."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.blocks import Block, is_jump, pack
from foxrl.market.records import END_OF_TIME_NS, HOUR_NS, Records

MAX_BOOKS = 5000
BLOCK_RECORDS = 8192  # at least, unless the hour ends: an episode's first block is read from its start
_MOST_WAITING_BYTES = 1 << 26
_FEWEST_STEPS_BACK, _MOST_STEPS_BACK_SHARE = 3, 0.1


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
        self.records = self.without_ts_recv = 0
        self._tracks: dict[int, _Track] = {}
        self._record_runs = count()
        self._steps_back = self._waiting_bytes = 0

    def blocks(self, chunks: Iterable[Records]) -> Iterator[Packed]:
        for chunk in chunks:
            for start in range(0, len(chunk), 2 * BLOCK_RECORDS):
                yield from self._sort(np.ascontiguousarray(chunk[start : start + 2 * BLOCK_RECORDS]))
            if self._waiting_bytes > _MOST_WAITING_BYTES:
                yield from self._flush(*self._tracks)
        yield from self._flush(*self._tracks)

    def _sort(self, records: Records) -> Iterator[Packed]:
        times = self._times(records)
        keys = records["instrument_id"].astype(np.int64) << 16 | records["publisher_id"]
        order = np.argsort(keys, kind="stable")
        same_book = np.diff(keys[order]) == 0
        self._check_order(len(records), int((same_book & (np.diff(times[order]) < 0)).sum()))
        for first, stop in pairwise([0, *(np.flatnonzero(~same_book) + 1).tolist(), len(order)]):
            key = int(keys[order[first]])
            while first < stop:
                yield from self._prepare(key, int(times[order[first]]), int(records["flags"][order[first]]))
                track = self._tracks[key]
                block = pack(records, times, order[first:stop], track.clock_ns)
                track.waiting.append(block)
                track.records += len(block.heads)
                track.clock_ns = int(block.heads["ns"][-1])
                self._waiting_bytes += block.heads.nbytes + block.changes.nbytes
                first += len(block.heads)

    def _prepare(self, key: int, time_ns: int, flags: int) -> Iterator[Packed]:
        """Ends the book's block if the next record does not belong in it."""
        track = self._tracks.get(key)
        if track is None or is_jump(track.clock_ns, time_ns, flags):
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
                self._waiting_bytes -= block.heads.nbytes + block.changes.nbytes
                yield Packed(key & 0xFFFF, key >> 16, track.record_run, block)

    def _times(self, records: Records) -> NDArray[np.int64]:
        times = records["ts_recv"].astype(np.int64)  # the vendor's undefined time becomes -1
        if times.min() <= 0:
            missing = (times <= 0) & (records["ts_event"] != 0)
            times[missing] = records["ts_event"][missing].astype(np.int64)
            self.without_ts_recv += int(missing.sum())
        if times.min() < 0 or times.max() >= END_OF_TIME_NS:
            at = self.records + int(((times < 0) | (times >= END_OF_TIME_NS)).argmax()) + 1
            raise FoxrlError(f"{self.name} has no usable time in record {at:,}. Keep the vendor's ts_recv.")
        return times

    def _check_order(self, records: int, steps_back: int) -> None:
        self.records += records
        self._steps_back += steps_back
        if self._steps_back >= max(_FEWEST_STEPS_BACK, _MOST_STEPS_BACK_SHARE * self.records):
            raise FoxrlError(
                f"{self.name} is out of order: time runs backwards at {self._steps_back:,} of its first "
                f"{self.records:,} records. Sort them by ts_recv, keeping their order on ties."
            )
