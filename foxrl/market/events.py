"""Unpacks the ranges of a book's events that episodes need, as books and trades in integer ticks."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foxrl.market.blocks import TRADE_SLOT, BlockSlice
from foxrl.market.records import DEPTH, F_LAST

PRICE, SIZE = 0, 1  # the last axis of `levels`
BOOK, TRADE_HALF_TICKS, TRADE_LOTS = 0, 1, 2  # the columns of `events`
MAX_TICKS = 2**29  # so that half ticks, and a bid plus an ask, fit 32 bits
MAX_LOTS = 2**31 - 1
BYTES_AN_EVENT = 16 * DEPTH + 20  # at most


class Events(NamedTuple):
    """An event is a finished book (no lots), or a trade with the latest finished book before it.

    Trade lots are positive where the buyer was the aggressor. Trade prices are in half ticks, and odd
    between two ticks, so that an off-grid print compares with any order as its exact price would.
    """

    events: NDArray[np.int32]  # [events, 3]
    event_ns: NDArray[np.int64]
    levels: NDArray[np.int32]  # [books, side, depth, 2]; an empty level is all zero


def since_last_book(earlier: Events | None, later: Events) -> Events | None:
    """The last finished book of the two, and the trades after it. `earlier` is an earlier result."""
    if len(later.levels):
        first = np.flatnonzero(later.events[:, TRADE_LOTS] == 0)[-1]
        latest = Events(later.events[first:].copy(), later.event_ns[first:], later.levels[-1:])
    elif earlier:
        pairs: Any = zip(earlier, later, strict=True)
        latest = Events._make(map(np.concatenate, pairs))
    else:
        return None
    latest.events[:, BOOK] = 0
    return latest


class Books(Protocol):
    def unpack(self, event_ranges: Sequence[range]) -> Events:
        """These events, end to end. Each range begins with a book."""


class PackedBooks:
    def __init__(self, slices: Sequence[BlockSlice], tick_nano: int) -> None:
        self._slices, self._tick_nano = slices, tick_nano
        self._first_event = np.cumsum([0, *(block_slice.stats.events for block_slice in slices)])

    def unpack(self, event_ranges: Sequence[range]) -> Events:
        total = sum(map(len, event_ranges))
        events, event_ns = np.empty((total, 3), np.int32), np.empty(total, np.int64)
        levels = np.empty((total, 2, DEPTH, 2), np.int32)
        done = books = 0
        for event_range in event_ranges:
            ends = np.searchsorted(self._first_event, [event_range[0], event_range[-1]], side="right")
            for index in range(ends[0] - 1, ends[1]):
                block_slice, offset = self._slices[index], int(self._first_event[index])
                skip, stop = (
                    max(event_range.start - offset, 0),
                    min(event_range.stop - offset, block_slice.stats.events),
                )
                into = slice(done, done + stop - skip)
                books = _unpack(
                    *block_slice.read(),
                    block_slice.records.start,
                    skip,
                    self._tick_nano,
                    events[into],
                    event_ns[into],
                    levels.reshape(total, -1),
                    books,
                )
                done = into.stop
        return Events(events, event_ns, levels[:books])


@njit(cache=True, nogil=True, error_model="numpy")
def in_ticks(change: Any, tick_nano: int) -> tuple[int, int]:
    """A level's price and size. A stub quote beyond the limit counts as none."""
    ticks = change.price // tick_nano
    return (ticks, min(int(change.lots), MAX_LOTS)) if -MAX_TICKS < ticks < MAX_TICKS else (0, 0)


@njit(cache=True, nogil=True)
def _unpack(
    heads: Any,
    changes: Any,
    first_record: int,
    skip: int,
    tick_nano: int,
    events: Any,
    event_ns: Any,
    levels: Any,
    books: int,
) -> int:
    """Fills `events`, after skipping some, and returns the new count of `books`."""
    slots = np.zeros(2 * TRADE_SLOT, np.int32)
    at, event, half_ticks, lots = 0, -skip, 0, 0
    for index in range(len(heads)):
        head = heads[index]
        for _ in range(head.changes):
            change = changes[at]
            ticks, size = in_ticks(change, tick_nano)
            if change.slot == TRADE_SLOT:
                half_ticks, lots = 2 * ticks + (ticks * tick_nano != change.price), size
            else:
                slots[2 * change.slot + PRICE], slots[2 * change.slot + SIZE] = ticks, size
            at += 1
        if index < first_record:
            continue
        if abs(head.kind) == 1 and event < len(events):
            if event >= 0:
                events[event, BOOK], event_ns[event] = books - 1, head.ns
                events[event, TRADE_HALF_TICKS], events[event, TRADE_LOTS] = half_ticks, head.kind * lots
            event += 1
        if head.bits & F_LAST and event < len(events):
            if event >= 0:
                events[event, BOOK], event_ns[event] = books, head.ns
                events[event, TRADE_HALF_TICKS] = events[event, TRADE_LOTS] = 0
                book = levels[books]
                for slot in range(2 * TRADE_SLOT):
                    book[slot] = slots[slot]
                books += 1
            event += 1
        if event == len(events):
            break
    return books
