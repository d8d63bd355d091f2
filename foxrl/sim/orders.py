"""What an action can send to the exchange. core/orders.h says what each code means."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.core.library import DECLARED, call


class OrderCode(IntEnum):
    WAIT = 0
    BUY = 1
    BUY_AT_BEST = 2
    BUY_AT_SECOND = 3
    SELL = 4
    SELL_AT_BEST = 5
    SELL_AT_SECOND = 6
    FLATTEN = 7
    FLATTEN_AT_BEST = 8


CANCEL = len(OrderCode)  # only the adapter sends it

# What is sent is an order in the low bits, and its lots above them. Zero lots mean the task's own size.
ORDER_BITS = DECLARED.constant("ORDER_BITS")
ORDER_MASK = (1 << ORDER_BITS) - 1
MOST_LOTS = (2**31 - 1) >> ORDER_BITS


def sized(order: Any, lots: NDArray[Any]) -> NDArray[Any]:
    """A wait where there are no lots."""
    return np.where(lots > 0, lots << ORDER_BITS | order, OrderCode.WAIT)


def side_of(order: int) -> int:
    """Zero where it follows from the position."""
    return call("side_of_order", order)


def any_limit_order(orders: Iterable[int]) -> bool:
    return any(call("is_limit_order", order) for order in orders)
