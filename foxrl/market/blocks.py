"""One book's records, packed: each keeps its time and only the levels that it changed.

That is a tenth of the vendor's size, and each block can be read without those before it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foxrl.market.records import (
    DEPTH,
    F_LAST,
    F_MAYBE_BAD_BOOK,
    F_SNAPSHOT,
    HOUR_NS,
    NANO,
    UNDEFINED_PRICE,
    Records,
)

HEAD = np.dtype([("ns", "<i8"), ("bits", "u1"), ("kind", "i1"), ("changes", "u1")])
CHANGE = np.dtype([("price", "<i8"), ("lots", "<u4"), ("slot", "u1")])  # an empty level is all zero
# Lots that left a queue, signed by its side. Their order had joined it `age` events before the next one.
PACKED_REMOVAL = np.dtype(
    [("price", "<i8"), ("lots", "<i4"), ("age", "<i4"), ("joined_ns", "<i8"), ("how", "u1")]
)
# How they left: to the last trade; otherwise; to the last trade, from an order that no book showed.
EXECUTED, CANCELLED, UNSEEN = range(3)
# A head's bits beside the vendor's flags: the book was lost; the record has the block's next removal.
F_CLEARED, F_REMOVES = 1, 2
TRADE_SLOT = 2 * DEPTH  # the slots before it are side x DEPTH + depth
QUOTE, BUY, SELL, UNSIDED = 0, 1, -1, 2  # a record's kind; BUY and SELL name the aggressor

MAX_STEP_BACK_NS = NANO  # a capture clock can take small ones, over which time holds still
LONG_SILENCE_NS = 600 * NANO

# Numba compares bytes more readily than strings.
_NUMERIC = np.dtype(
    {
        "names": ["price", "lots", "action", "side", "bits", "levels"],
        "formats": [
            "<i8",
            "<u4",
            "u1",
            "u1",
            "u1",
            ([("price", "<i8", 2), ("lots", "<u4", 2), ("orders", "<u4", 2)], DEPTH),
        ],
        "offsets": [16, 24, 28, 29, 30, 48],
    }
)
_TRADE, _BUYER, _SELLER = b"TBA"


class Block(NamedTuple):
    heads: NDArray[Any]
    changes: NDArray[Any]
    removals: NDArray[Any] = np.empty(0, PACKED_REMOVAL)  # only records of orders have any

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        # As bytes, since numpy copies packed records field by field.
        columns = zip(*blocks, strict=True)
        return cls._make(np.frombuffer(b"".join(column), column[0].dtype) for column in columns)

    @classmethod
    def from_bytes(cls, content: bytes, records: int) -> "Block":
        heads = np.frombuffer(content, HEAD, records)
        changes = np.frombuffer(content, CHANGE, heads["changes"].sum(dtype=np.int64), heads.nbytes)
        return cls(
            heads, changes, np.frombuffer(content, PACKED_REMOVAL, offset=heads.nbytes + changes.nbytes)
        )

    def contents(self, records: range) -> list[tuple[int, ...]]:
        """What each of these records says, apart from its time."""
        slots = np.zeros((TRADE_SLOT + 1, 2), np.int64)
        ends, done, contents = np.cumsum(self.heads["changes"], dtype=np.int64), 0, []
        for head, end in zip(self.heads[records.start : records.stop], ends[records.start :], strict=False):
            changes, done = self.changes[done:end], end
            slots[changes["slot"]] = np.column_stack([changes["price"], changes["lots"]])
            book = slots[:TRADE_SLOT] * bool(head["bits"] & F_LAST)
            trade = slots[TRADE_SLOT] * (head["kind"] != QUOTE)
            contents.append((head["bits"], head["kind"], *trade, *book.ravel()))
        return contents


class BlockStats(NamedTuple):
    first_ns: int
    last_ns: int
    events: int  # finished books, and trades with a side
    trades: int
    volume: int
    unsided_trades: int
    unsided_volume: int
    removals: int
    tick_nano: int  # the greatest common divisor of the quotes
    price: int  # one of them


@dataclass(frozen=True, slots=True)
class BlockSlice:
    """Consecutive records of one block, which is read only when they are needed."""

    read: Callable[[], Block]
    checksum: int  # of the block, if it is stored
    instrument_id: int
    records: range
    stats: BlockStats
    break_ns: int = 0  # if records before it were left out: from when

    @classmethod
    def holding(cls, block: Block, instrument_id: int) -> "BlockSlice":
        records = range(len(block.heads))
        return cls(partial(Block, *block), 0, instrument_id, records, stats_of(block, records))

    def cut(self, records: range) -> "BlockSlice":
        return replace(self, records=records, stats=stats_of(self.read(), records))

    def between(self, from_ns: int, before_ns: int) -> "BlockSlice | None":
        if from_ns > self.stats.last_ns or before_ns <= self.stats.first_ns:
            return None
        if from_ns <= self.stats.first_ns and self.stats.last_ns < before_ns:
            return self
        times = self.read().heads["ns"][self.records.start : self.records.stop]
        first, stop = np.searchsorted(times, [from_ns, before_ns]).tolist()
        return self.cut(self.records[first:stop]) if first < stop else None


def count_records(slices: Iterable[BlockSlice]) -> int:
    return sum(len(block_slice.records) for block_slice in slices)


def stats_of(block: Block, records: range) -> BlockStats:
    return BlockStats(*_stats(block.heads, block.changes, records.start, records.stop))


def shows_book_before_fill(publisher_id: int) -> bool:
    """Whether a trade with F_LAST still shows the size that it took, so that its book is not finished.

    On CME, which is 1, only a trade that leaves the book alone has the flag. 0 is not Databento.
    """
    return publisher_id > 1


def pack(
    records: Records, times: NDArray[np.int64], chosen: NDArray[np.int64], clock_ns: int, before_fill: bool
) -> Block:
    """Packs the first of the `chosen` records, up to a jump in time or the end of the hour."""
    heads, changes = np.empty(len(chosen), HEAD), np.empty(len(chosen) * (TRADE_SLOT + 1), CHANGE)
    done, changed = _pack(records.view(_NUMERIC), times, chosen, clock_ns, before_fill, heads, changes)
    return Block(heads[:done], changes[:changed].view(np.uint8).copy().view(CHANGE))


@njit(cache=True, nogil=True)
def is_jump(clock_ns: int, time_ns: int, flags: int) -> bool:
    # The event time of a snapshot is that of some earlier change.
    steps_back = time_ns < clock_ns - MAX_STEP_BACK_NS and not flags & F_SNAPSHOT
    return steps_back or time_ns > clock_ns + LONG_SILENCE_NS


@njit(cache=True, nogil=True)
def _pack(
    records: Any, times: Any, chosen: Any, clock_ns: int, before_fill: bool, heads: Any, changes: Any
) -> tuple[int, int]:
    prices, lots = np.zeros(TRADE_SLOT, np.int64), np.full(TRADE_SLOT, -1, np.int64)
    next_hour_ns = (max(clock_ns, times[chosen[0]]) // HOUR_NS + 1) * HOUR_NS
    changed = 0
    for done, index in enumerate(chosen):
        record, head, before = records[index], heads[done], changed
        if done and (times[index] >= next_hour_ns or is_jump(clock_ns, times[index], record.bits)):
            return done, changed
        clock_ns = max(clock_ns, times[index])
        head.ns, head.bits, head.kind = clock_ns, record.bits & ~(F_CLEARED | F_REMOVES), QUOTE
        if record.action == _TRADE:
            head.kind = BUY if record.side == _BUYER else SELL if record.side == _SELLER else UNSIDED
            if record.lots == 0 or record.price == UNDEFINED_PRICE:
                head.kind = UNSIDED
            change = changes[changed]
            change.price, change.lots, change.slot = record.price, record.lots, TRADE_SLOT
            changed += 1
            if before_fill and head.kind != UNSIDED:
                head.bits &= ~F_LAST
        if head.bits & F_LAST:  # the books between are unsettled
            for depth in range(DEPTH):
                level = record.levels[depth]
                for side in range(2):
                    slot, price, size = side * DEPTH + depth, level.price[side], int(level.lots[side])
                    if price == UNDEFINED_PRICE or size == 0 or record.bits & F_MAYBE_BAD_BOOK:
                        price = size = 0
                    if price != prices[slot] or size != lots[slot]:
                        prices[slot], lots[slot] = price, size
                        change = changes[changed]
                        change.price, change.lots, change.slot = price, size, slot
                        changed += 1
        head.changes = changed - before
    return len(chosen), changed


@njit(cache=True, nogil=True)
def _stats(heads: Any, changes: Any, first: int, stop: int) -> tuple[int, ...]:
    at = events = trades = volume = unsided = unsided_volume = removals = tick = price = 0
    for index in range(stop):
        head = heads[index]
        if index >= first:
            events += (head.bits & F_LAST != 0) + (abs(head.kind) == 1)
            if head.kind != QUOTE:
                trades += 1
                volume += changes[at].lots
            if head.kind == UNSIDED:
                unsided += 1
                unsided_volume += changes[at].lots
            removals += head.bits & F_REMOVES != 0
        at += head.changes
    # Levels that stood before `first` still show, so their prices count.
    for index in range(at):
        change = changes[index]
        if change.slot != TRADE_SLOT and change.lots and change.price != price:
            price = change.price
            if tick == 0 or price % tick:
                tick = math.gcd(tick, price)
    return (
        heads[first].ns,
        heads[stop - 1].ns,
        events,
        trades,
        volume,
        unsided,
        unsided_volume,
        removals,
        tick,
        price,
    )
