"""A queue model that also uses MBP-10's order counts, to see whether they are worth carrying.

The counts tell a new order from a grown one, so the sizes of the orders behind ours are known. A cancellation
that matches none of them was surely ahead. With `guess`, one that does match is ahead too if more orders
stand ahead than could have been the one behind.
"""

from typing import Any

import numpy as np
from numba import njit

from benchmarks.order_by_order import Replayed
from foxrl.market.records import ASK, BID, F_LAST

_MOST_BEHIND = 4096


def fill_with_counts(
    replayed: Replayed, row_book: Any, guess: bool, starts: Any, side: int, steps: int
) -> Any:
    records, near, far = replayed.records, *((BID, ASK) if side > 0 else (ASK, BID))
    levels = records["levels"]
    opposing = (records["action"] == b"T") & (records["side"] == (b"A" if side > 0 else b"B"))
    market_data = (
        records["flags"] & F_LAST > 0,
        side * records["price"] * opposing,
        records["size"].astype(np.int64) * opposing,
        side * levels["price"][:, :, near],
        levels["size"][:, :, near].astype(np.int64),
        levels["count"][:, :, near].astype(np.int64),
        side * levels["price"][:, 0, far],
    )
    row_record = replayed.books[row_book]
    filled = [_rest(*market_data, row_record[start], row_record[start + steps], guess) for start in starts]
    return np.minimum(np.searchsorted(row_record, filled) - starts - 1, steps)


@njit
def _rest(
    is_book: Any,
    trade_price: Any,
    trade_lots: Any,
    prices: Any,
    sizes: Any,
    counts: Any,
    far_price: Any,
    first: int,
    last: int,
    guess: bool,
) -> int:
    """The record at which an order that joins at `first` fills. Prices are a buyer's."""
    price, size, count = prices[first, 0], sizes[first, 0], counts[first, 0]
    ahead, traded = size, 0
    known = True  # whether every order behind ours is accounted for
    orders_behind = np.zeros(_MOST_BEHIND, np.int64)
    for at in range(first + 1, last + 1):
        if trade_lots[at] and trade_price[at] <= price:
            if trade_price[at] < price or trade_lots[at] > ahead:
                return at
            ahead, traded = ahead - trade_lots[at], traded + trade_lots[at]
        if not is_book[at]:
            continue
        if far_price[at] <= price:
            return at
        if sizes[at, -1] and prices[at, -1] > price:
            known = False
            continue
        is_ours = prices[at] == price
        now, orders = (sizes[at] * is_ours).sum(), (counts[at] * is_ours).sum()
        change = now - size + traded
        if change > 0 and orders == count + 1 and not traded and change < _MOST_BEHIND:
            orders_behind[change] += 1
        elif change < 0 and orders == count - 1 and not traded and -change < _MOST_BEHIND:
            matches = orders_behind[-change]
            if known and not matches:
                ahead += change
            elif matches:
                likely = guess and -change <= ahead and count - orders_behind.sum() > 4 * matches
                ahead += change * likely
                orders_behind[-change] -= guess and not likely
        elif change:  # an order changed its size, or several things happened at once
            known &= guess
        ahead, size, count, traded = max(min(ahead, now), 0), now, orders, 0
    return last + 1
