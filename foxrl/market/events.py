"""Unpacks the ranges of a book's events that episodes need, as books and trades in integer ticks."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from foxrl.market.blocks import F_REMOVES, Block, BlockSlice
from foxrl.market.core.library import DECLARED, call
from foxrl.market.records import DEPTH, F_LAST

PRICE, SIZE = 0, 1  # the last axis of `levels`
BOOK, TRADE_HALF_TICKS, TRADE_LOTS = 0, 1, 2  # the columns of `events`
MAX_TICKS, MAX_LOTS = map(DECLARED.constant, ("MAX_TICKS", "MAX_LOTS"))
EXECUTED, UNSEEN = map(DECLARED.enum("How").index, ("EXECUTED", "UNSEEN"))
BYTES_AN_EVENT = 16 * DEPTH + 20  # at most, without removals
REMOVAL = np.dtype([("joined_ns", "<i8"), ("price", "<i4"), ("lots", "<i4"), ("age", "<i4")], align=True)
REMOVALS_END, EXECUTIONS, UNSEEN_LOTS = 0, 1, 2  # the columns of `queue_news`


class Events(NamedTuple):
    """An event is a finished book (no lots), or a trade with the latest finished book before it.

    Trade lots are positive where the buyer was the aggressor. Trade prices are in half ticks, and odd
    between two ticks, so that an off-grid print compares with any order as its exact price would.
    """

    events: NDArray[np.int32]  # [events, 3]
    event_ns: NDArray[np.int64]
    levels: NDArray[np.int32]  # [books, side, depth, 2]; an empty level is all zero
    # Only order-by-order data has these. `Removal` and `QueueNews` in sim/core/book.h say what they are.
    removals: NDArray[Any] = np.empty(0, REMOVAL)
    queue_news: NDArray[np.int32] = np.empty((0, 3), np.int32)


class Books(Protocol):
    def unpack(self, event_ranges: Sequence[range]) -> Events:
        """These events, end to end. A trade before a range's first book has none of its own."""


class PackedBooks:
    def __init__(self, slices: Sequence[BlockSlice], tick_nano: int, has_order_ids: bool = False) -> None:
        self.slices, self._tick_nano, self.has_order_ids = slices, tick_nano, has_order_ids
        self._first_event = np.cumsum([0, *(block_slice.stats.events for block_slice in slices)])
        self.removals = sum(block_slice.stats.removals for block_slice in slices)
        self.events = int(self._first_event[-1])

    def unpack(self, event_ranges: Sequence[range]) -> Events:
        spans = (np.searchsorted(self._first_event, [part[0], part[-1]], "right") for part in event_ranges)
        pieces = list(zip(event_ranges, (range(first - 1, stop) for first, stop in spans), strict=True))
        total = sum(len(event_range) for event_range, _ in pieces)
        events, event_ns = np.empty((total, 3), np.int32), np.empty(total, np.int64)
        levels, removals = np.empty((total, 2, DEPTH, 2), np.int32), []
        done = books = 0
        for event_range, indices in pieces:
            shift = done - event_range.start
            for index in indices:
                block_slice, offset = self.slices[index], int(self._first_event[index])
                block, skip = block_slice.read(), max(event_range.start - offset, 0)
                into = slice(done, done + min(event_range.stop - offset, block_slice.stats.events) - skip)
                wanted = block_slice.records.start, len(block.heads), skip, into.stop - done, self._tick_nano
                books = call(
                    "unpack_events", *block[:2], *wanted, events[into], event_ns[into], levels, books
                )
                done = into.stop
                if self.has_order_ids:
                    packed, next_event = _removals_in(block, block_slice.records)
                    next_event += offset
                    is_kept = (event_range.start < next_event) & (next_event < event_range.stop)
                    removals.append((packed[is_kept], next_event[is_kept] + shift))
        queues = _queue_changes(removals, total, self._tick_nano) if removals else ()
        return Events(events, event_ns, levels[:books], *queues)


def _removals_in(block: Block, records: range) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Those of these records, and for each how many of their events come before it."""
    heads = block.heads[records.start : records.stop]
    is_book, has_one = heads["bits"] & F_LAST != 0, heads["bits"] & F_REMOVES != 0
    events = np.cumsum(is_book + (np.abs(heads["kind"]) == 1).astype(np.int64)) - is_book
    earlier = np.count_nonzero(block.heads["bits"][: records.start] & F_REMOVES)
    return block.removals[earlier:][: np.count_nonzero(has_one)], events[has_one]


def _queue_changes(
    parts: Sequence[tuple[NDArray[Any], NDArray[Any]]], events: int, tick_nano: int
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    packed, next_event = map(np.concatenate, zip(*parts, strict=True))
    is_unseen, news = packed["how"] == UNSEEN, np.zeros((events, 3), np.int32)
    unseen = np.bincount(next_event[is_unseen], np.abs(packed["lots"][is_unseen]), events + 1)
    news[:, UNSEEN_LOTS] = unseen[1:].clip(max=MAX_LOTS)

    ticks, off_grid = np.divmod(packed["price"], tick_nano)
    kept = np.flatnonzero(~is_unseen & (off_grid == 0) & (np.abs(ticks) < MAX_TICKS))
    kept = kept[np.argsort(2 * next_event[kept] + packed["how"][kept], kind="stable")]  # executions first
    removals, is_execution = np.zeros(len(kept), REMOVAL), packed["how"][kept] == EXECUTED
    for name in ("joined_ns", "lots", "age"):
        removals[name] = packed[name][kept]
    removals["price"] = ticks[kept]
    news[:, REMOVALS_END] = np.bincount(next_event[kept], minlength=events)[:events].cumsum()
    news[:, EXECUTIONS] = np.bincount(next_event[kept][is_execution], minlength=events + 1)[1:]
    return removals, news
