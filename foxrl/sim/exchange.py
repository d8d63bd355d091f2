"""Orders and fills on a replayed book: the reference for kernels/cuda/exchange.cuh.

A side is +1 to buy and -1 to sell. `account` is a record of `foxrl.kernels.layout.ACCOUNT`.
docs/fills.md states the rules.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int32, njit
from numpy.typing import NDArray

from foxrl.market.events import BOOK, MAX_LOTS, PRICE, SIZE, TRADE_HALF_TICKS, TRADE_LOTS
from foxrl.market.records import ASK, BID, DEPTH
from foxrl.sim.orders import AT_MARKET, LEVEL, SIDE, Order

UNKNOWN_SIZE = MAX_LOTS  # at a price below the visible levels

# (lots ahead of us, the level's size after a book update) to the lots ahead of us after it.
REQUEUE = int32(int32, int32)

# Nothing here allocates, and counting references to the tape's arrays would cost more than the work.
compiled = njit(_nrt=False)


class Tape(NamedTuple):
    levels: NDArray[np.int32]
    events: NDArray[np.int32]
    row_event: NDArray[np.int32]
    row_arrival: NDArray[np.int32]
    features: NDArray[np.float32]  # [rows, features], standardised
    confidence: NDArray[np.float32]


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
def fill(account: Any, side: int, price: int, lots: int) -> None:
    account.position += side * lots
    account.cash -= side * lots * price
    account.lots_traded += lots


@compiled
def cancel(account: Any) -> None:
    account.working_side = account.working_price = account.working_lots = account.ahead = 0


@compiled
def fill_working(account: Any, lots: int) -> None:
    lots = min(lots, account.working_lots)
    fill(account, account.working_side, account.working_price, lots)
    account.working_lots -= lots
    if account.working_lots == 0:
        cancel(account)


@compiled
def is_reached(tape: Tape, book: int, account: Any) -> bool:
    """Whether the far quote has come to the working order."""
    side = account.working_side
    return side * touch(tape, book, -side) <= side * account.working_price


@compiled
def apply_event(tape: Tape, requeue: Any, account: Any, event: NDArray[np.int32]) -> None:
    book, side = event[BOOK], account.working_side
    if not is_tradable(tape, book):
        return
    if event[TRADE_LOTS] == 0:
        if is_reached(tape, book, account):
            fill_working(account, account.working_lots)
        else:
            account.ahead = requeue(account.ahead, np.int32(size_at(tape, book, side, account.working_price)))
        return
    opposing_lots = -side * event[TRADE_LOTS]
    through = side * (2 * account.working_price - event[TRADE_HALF_TICKS])
    if opposing_lots > 0 and through > 0:
        fill_working(account, account.working_lots)
    elif opposing_lots > 0 and through == 0:
        beyond_queue = opposing_lots - account.ahead
        account.ahead = max(0, -beyond_queue)
        if beyond_queue > 0:
            fill_working(account, beyond_queue)


@compiled
def run_until(tape: Tape, requeue: Any, account: Any, last_event: int) -> None:
    while account.working_side != 0 and account.event < last_event:
        account.event += 1
        apply_event(tape, requeue, account, tape.events[account.event])
    account.event = last_event


@compiled
def walk_book(tape: Tape, account: Any, book: int, side: int, lots: int) -> int:
    """Takes up to `lots` from the far side, and returns the last price that it looked at."""
    if account.taken_book != book:
        account.taken_book = book
        account.taken[BID] = account.taken[ASK] = 0
    far = book_side(-side)
    already_taken, price = account.taken[far], 0
    for depth in range(DEPTH):
        level_price, size = quote(tape, book, -side, depth)
        if lots == 0 or size == 0:
            break
        price = level_price
        taking = min(lots, max(size - already_taken, 0))
        already_taken = max(already_taken - size, 0)
        fill(account, side, price, taking)
        account.taken[far] += taking
        lots -= taking
    return price


@compiled
def limit_price(tape: Tape, book: int, side: int, depth: int) -> int:
    price, size = quote(tape, book, side, depth)
    return price if size > 0 else touch(tape, book, side) - side * depth


@compiled
def submit(tape: Tape, control: Any, account: Any, order: int, seen_book: int) -> None:
    """An order, priced on the book that its sender saw, reaches the exchange."""
    if order == Order.WAIT:
        return
    side, lots = SIDE[order], control.lots
    if side == 0:
        side, lots = -np.sign(account.position), abs(account.position)
    if lots == 0:
        account.orders_acted += account.working_side != 0
        cancel(account)
        return
    book = tape.events[account.event, BOOK]
    at_market = LEVEL[order] == AT_MARKET
    price = 0 if at_market else limit_price(tape, seen_book, side, LEVEL[order])
    if not at_market and side == account.working_side and price == account.working_price:
        account.working_lots = min(account.working_lots, lots)
        return
    if abs(account.position + side * lots) > control.max_position:
        return
    account.orders_acted += 1
    cancel(account)
    if not is_tradable(tape, book):
        return
    if at_market:
        walk_book(tape, account, book, side, lots)
        return
    account.working_side, account.working_price, account.working_lots = side, price, lots
    account.ahead = size_at(tape, book, side, price)
    if is_reached(tape, book, account):
        fill_working(account, lots)


@compiled
def force_close(tape: Tape, control: Any, account: Any) -> None:
    """Lots beyond the visible depth pay a penalty. If the book is not tradable, all of them do."""
    cancel(account)
    if account.position == 0:
        return
    side, met = -np.sign(account.position), tape.events[account.event, BOOK]
    book = met
    while not is_tradable(tape, book):
        book -= 1
    lots = abs(account.position)
    worst = walk_book(tape, account, book, side, lots)
    unfilled = abs(account.position)
    fill(account, side, worst, unfilled)
    account.cash -= control.close_penalty * (unfilled if book == met else lots)
