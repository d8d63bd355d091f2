"""Orders and fills on a replayed book: the reference for kernels/cuda/exchange.cuh.

`account` is a record of `foxrl.kernels.layout.ACCOUNT`, and `control` one of `CONTROL`.
docs/fills.md states the rules.
"""

from typing import Any

import numpy as np
from numba import float64, int32
from numpy.typing import NDArray

from foxrl.market.events import BOOK, TRADE_HALF_TICKS, TRADE_LOTS
from foxrl.market.records import ASK, BID, DEPTH
from foxrl.sim.book import (
    NEVER,
    ORDER_DEPTHS,
    UNKNOWN_SIZE,
    Tape,
    book_side,
    compiled,
    is_tradable,
    last_tradable,
    limit_price,
    quote,
    row_book,
    size_at,
    touch,
)
from foxrl.sim.journal import Journal, Kind, note
from foxrl.sim.orders import AT_MARKET, CANCEL, LEVEL, ORDER_BITS, ORDER_MASK, SIDE, Order

# (lots ahead of us, the level's size less what has traded, its size in the next book, the fill's own
# setting) to the lots ahead of us in that book.
REQUEUE = float64(float64, int32, int32, int32)


@compiled
def fill(account: Any, side: int, price: int, lots: int) -> None:
    account.position += side * lots
    account.cash -= side * lots * price
    account.lots_traded += lots


@compiled
def forget_working(account: Any) -> None:
    account.working_side = account.working_price = account.working_lots = 0
    account.working_step = account.working_age = account.level_size = account.ahead = 0


@compiled
def cancel(journal: Journal, tape: Tape, account: Any, lots: int) -> None:
    """Takes these lots off the working order. The rest keeps its place."""
    book = tape.events[account.event, BOOK]
    note(journal, tape, account, Kind.CANCEL, account.working_side, account.working_price, lots, book)
    account.working_lots -= lots
    if account.working_lots == 0:
        forget_working(account)


@compiled
def fill_working(journal: Journal, tape: Tape, account: Any, lots: int, kind: int, book_before: int) -> None:
    lots = min(lots, account.working_lots)
    fill(account, account.working_side, account.working_price, lots)
    note(journal, tape, account, kind, account.working_side, account.working_price, lots, book_before)
    account.working_lots -= lots
    if account.working_lots == 0:
        forget_working(account)


@compiled
def is_reached(tape: Tape, book: int, account: Any) -> bool:
    """Whether the far quote has come to the working order."""
    side = account.working_side
    return side * touch(tape, book, -side) <= side * account.working_price


@compiled
def apply_book(journal: Journal, tape: Tape, requeue: Any, control: Any, account: Any, book: int) -> None:
    if is_reached(tape, book, account):
        fill_working(journal, tape, account, account.working_lots, Kind.PASSIVE_FILL, book - 1)
        return
    size = size_at(tape, book, account.working_side, account.working_price)
    if size != UNKNOWN_SIZE:
        before = size if account.level_size == UNKNOWN_SIZE else account.level_size
        account.ahead = requeue(account.ahead, np.int32(before), np.int32(size), control.queue_setting)
    account.level_size = size


@compiled
def apply_trade(journal: Journal, tape: Tape, control: Any, account: Any, event: NDArray[np.int32]) -> None:
    side = account.working_side
    opposing_lots = -side * event[TRADE_LOTS]
    through = side * (2 * account.working_price - event[TRADE_HALF_TICKS])
    if opposing_lots > 0 and through > 0:
        fill_working(journal, tape, account, account.working_lots, Kind.PASSIVE_FILL, event[BOOK])
    elif opposing_lots > 0 and through == 0:
        if account.level_size != UNKNOWN_SIZE:
            account.level_size = max(account.level_size - opposing_lots, 0)
        beyond_queue = opposing_lots - account.ahead
        account.ahead = max(0.0, -beyond_queue)
        lots = int(beyond_queue + 0.5)  # an estimated queue is rounded to whole lots
        if lots > 0 and not control.drawn_lots:
            fill_working(journal, tape, account, lots, Kind.PASSIVE_FILL, event[BOOK])


@compiled
def run_until(
    journal: Journal, tape: Tape, requeue: Any, control: Any, account: Any, last_event: int
) -> None:
    while account.working_side != 0 and account.event < last_event:
        account.event += 1
        event = tape.events[account.event]
        if not is_tradable(tape, event[BOOK]):
            continue
        if event[TRADE_LOTS] == 0:
            apply_book(journal, tape, requeue, control, account, event[BOOK])
        else:
            apply_trade(journal, tape, control, account, event)
    account.event = last_event


@compiled
def draw_fill(journal: Journal, tape: Tape, control: Any, account: Any, row: int) -> None:
    """The working order's chance in the step from `row`, by the depth at which it then stood."""
    side, age, book = account.working_side, account.working_age, row_book(tape, row)
    account.working_age = min(age + 1, NEVER - 1)
    for depth in range(ORDER_DEPTHS):
        if side * account.working_price >= side * limit_price(tape, book, side, depth):
            if age >= tape.fill_ages[row, book_side(side), depth]:
                fill_working(journal, tape, account, control.drawn_lots, Kind.PASSIVE_FILL, book)
            return


@compiled
def walk_book(
    journal: Journal, tape: Tape, account: Any, book: int, side: int, lots: int, penalty: int, kind: int
) -> int:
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
        fill(account, side, price + side * penalty, taking)
        note(journal, tape, account, kind, side, price + side * penalty, taking, book)
        account.taken[far] += taking
        lots -= taking
    return price


@compiled
def order_terms(control: Any, position: int, sent: int) -> tuple[int, int]:
    """The side and lots of an order that meets this position."""
    side, lots = SIDE[sent & ORDER_MASK], (sent >> ORDER_BITS) or control.lots
    if sent == CANCEL:
        return 0, 0
    if side == 0:
        return -np.sign(position), abs(position)
    if control.executes:
        return -np.sign(position), min(lots, abs(position))
    return side, lots


@compiled
def submit(journal: Journal, tape: Tape, control: Any, account: Any, sent: int, seen_book: int) -> None:
    """An order, priced on the book that its sender saw, reaches the exchange."""
    if sent == Order.WAIT:
        return
    account.travelling -= 1
    side, lots = order_terms(control, account.position, sent)
    if lots == 0:
        account.orders_acted += account.working_side != 0
        cancel(journal, tape, account, account.working_lots)
        return
    book, level = tape.events[account.event, BOOK], LEVEL[sent & ORDER_MASK]
    price = 0 if level == AT_MARKET else limit_price(tape, seen_book, side, level)
    if level != AT_MARKET and side == account.working_side and price == account.working_price:
        cancel(journal, tape, account, max(account.working_lots - lots, 0))
        return
    target = account.position + side * lots
    if abs(target) > control.max_position:
        return
    account.orders_acted += 1
    cancel(journal, tape, account, account.working_lots)
    kind = Kind.MARKET_ORDER if level == AT_MARKET else Kind.LIMIT_ORDER
    note(journal, tape, account, kind, side, price, lots, book)
    if level == AT_MARKET:
        if is_tradable(tape, book):
            walk_book(journal, tape, account, book, side, lots, 0, Kind.ACTIVE_FILL)
        note(journal, tape, account, Kind.MARKET_CANCEL, side, price, abs(target - account.position), book)
    elif not is_tradable(tape, book):
        note(journal, tape, account, Kind.CANCEL, side, price, lots, book)
    else:
        account.working_side, account.working_price, account.working_lots = side, price, lots
        account.working_step = account.arrived - 1
        account.ahead = account.level_size = size_at(tape, book, side, price)
        if is_reached(tape, book, account):
            fill_working(journal, tape, account, lots, Kind.ACTIVE_FILL, book)


@compiled
def force_close(journal: Journal, tape: Tape, control: Any, account: Any) -> None:
    """Lots beyond the visible depth pay a penalty. If the book is not tradable, all of them do."""
    account.arrived += 1
    cancel(journal, tape, account, account.working_lots)
    if account.position == 0:
        return
    side, met = -np.sign(account.position), tape.events[account.event, BOOK]
    book, lots = last_tradable(tape, met), abs(account.position)
    note(journal, tape, account, Kind.CLOSING_ORDER, side, 0, lots, book)
    penalty = control.close_penalty * (book != met)
    worst = walk_book(journal, tape, account, book, side, lots, penalty, Kind.CLOSING_FILL)
    price, unfilled = worst + side * control.close_penalty, abs(account.position)
    fill(account, side, price, unfilled)
    note(journal, tape, account, Kind.CLOSING_FILL, side, price, unfilled, book)
