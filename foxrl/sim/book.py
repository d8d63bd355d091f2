"""Reading a replayed book: the reference for kernels/cuda/book.cuh. A side is +1 to buy and -1 to sell."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foxrl.market.events import BOOK, MAX_LOTS, PRICE, SIZE
from foxrl.market.records import ASK, BID, DEPTH

UNKNOWN_SIZE = MAX_LOTS  # at a price below the visible levels
ORDER_DEPTHS = 2  # at which a limit order can be placed
NEVER = 127  # a fill age

# Nothing here allocates, and counting references to the tape's arrays would cost more than the work.
compiled = njit(_nrt=False)


class Tape(NamedTuple):
    levels: NDArray[np.int32]
    events: NDArray[np.int32]
    row_event: NDArray[np.int32]
    row_arrival: NDArray[np.int32]
    features: NDArray[np.float32]  # [rows, features], standardised
    confidence: NDArray[np.float32]
    fill_ages: NDArray[np.int8]  # [rows, side, depth]: an order this old fills in the step from the row
    event_ns: NDArray[np.int64]  # for the journal, so it stays on the host


@compiled
def row_book(tape: Tape, row: int) -> int:
    return tape.events[tape.row_event[row], BOOK]


@compiled
def book_side(side: int) -> int:
    """Where orders of this side rest."""
    return BID if side > 0 else ASK


@compiled
def quote(tape: Tape, book: int, side: int, depth: int) -> tuple[int, int]:
    """Price and size. The size of an empty level is zero."""
    level = tape.levels[book, book_side(side), depth]
    return level[PRICE], level[SIZE]


@compiled
def touch(tape: Tape, book: int, side: int) -> int:
    return quote(tape, book, side, 0)[0]


@compiled
def is_tradable(tape: Tape, book: int) -> bool:
    bid, bid_size = quote(tape, book, 1, 0)
    ask, ask_size = quote(tape, book, -1, 0)
    return bid_size > 0 and ask_size > 0 and bid < ask


@compiled
def size_at(tape: Tape, book: int, side: int, price: int) -> int:
    for depth in range(DEPTH):
        level_price, size = quote(tape, book, side, depth)
        if size == 0 or side * level_price < side * price:
            return 0
        if level_price == price:
            return size
    return UNKNOWN_SIZE


@compiled
def limit_price(tape: Tape, book: int, side: int, depth: int) -> int:
    price, size = quote(tape, book, side, depth)
    return price if size > 0 else touch(tape, book, side) - side * depth


@compiled
def last_tradable(tape: Tape, book: int) -> int:
    while not is_tradable(tape, book):
        book -= 1
    return book


@compiled
def mid_half_ticks(tape: Tape, book: int) -> int:
    return touch(tape, book, 1) + touch(tape, book, -1)
