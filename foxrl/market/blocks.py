"""One book's records, packed: each keeps its time and only the levels that it changed.

That is a tenth of the vendor's size, and each block can be read without those before it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.market.core.library import DECLARED, call
from foxrl.market.records import F_LAST, Records

# core/records.h and core/blocks.h say what these are.
HEAD, CHANGE, PACKED_REMOVAL = map(DECLARED.struct, ("Head", "Change", "PackedRemoval"))
F_REMOVES, TRADE_LEVEL, QUOTE = map(DECLARED.constant, ("F_REMOVES", "TRADE_LEVEL", "QUOTE"))
MAX_STEP_BACK_NS, LONG_SILENCE_NS = map(DECLARED.constant, ("MAX_STEP_BACK_NS", "LONG_SILENCE_NS"))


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
        levels = np.zeros((TRADE_LEVEL + 1, 2), np.int64)
        ends, done, contents = np.cumsum(self.heads["changes"], dtype=np.int64), 0, []
        for head, end in zip(self.heads[records.start : records.stop], ends[records.start :], strict=False):
            changes, done = self.changes[done:end], end
            levels[changes["level"]] = np.column_stack([changes["price"], changes["lots"]])
            book = levels[:TRADE_LEVEL] * bool(head["bits"] & F_LAST)
            trade = levels[TRADE_LEVEL] * (head["kind"] != QUOTE)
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
    stats = np.empty(len(BlockStats._fields), np.int64)
    call("block_stats", block.heads, block.changes, records.start, records.stop, stats)
    return BlockStats(*stats.tolist())


def shows_book_before_fill(publisher_id: int) -> bool:
    """Whether a trade with F_LAST still shows the size that it took, so that its book is not finished.

    On CME, which is 1, only a trade that leaves the book alone has the flag. 0 is not Databento.
    """
    return publisher_id > 1


def pack(
    records: Records, times: NDArray[np.int64], chosen: NDArray[np.int64], clock_ns: int, before_fill: bool
) -> Block:
    """Packs the first of the `chosen` records, up to a jump in time or the end of the hour."""
    return packed_by("pack_levels", records, times, chosen, clock_ns, before_fill)


def packed_by(
    function: str, records: Records, times: NDArray[Any], chosen: NDArray[Any], clock_ns: int, *more: Any
) -> Block:
    """`function` is of core/host.cpp."""
    most = len(chosen), len(chosen) * (TRADE_LEVEL + 1), len(chosen)
    arrays, sizes = list(map(np.empty, most, (HEAD, CHANGE, PACKED_REMOVAL))), np.zeros(3, np.int64)
    times, chosen = (np.ascontiguousarray(column, np.int64) for column in (times, chosen))
    call(function, np.ascontiguousarray(records), times, chosen, len(chosen), clock_ns, *arrays, sizes, *more)
    return Block._make(
        array[:size].view(np.uint8).copy().view(array.dtype)
        for array, size in zip(arrays, sizes, strict=True)
    )


def is_jump(clock_ns: int, time_ns: int, flags: int) -> bool:
    return bool(call("is_jump", clock_ns, time_ns, flags))
