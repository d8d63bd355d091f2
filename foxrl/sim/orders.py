"""What an action can send to the exchange. kernels/cuda/exchange.cuh has the same table."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Order(IntEnum):
    WAIT = 0
    BUY = 1
    BUY_AT_BEST = 2
    BUY_AT_SECOND = 3
    SELL = 4
    SELL_AT_BEST = 5
    SELL_AT_SECOND = 6
    FLATTEN = 7
    FLATTEN_AT_BEST = 8


CANCEL = len(Order)  # only the adapter sends it
AT_MARKET = -1

# Indexed by Order. An order that flattens takes its side from the position.
SIDE = (0, 1, 1, 1, -1, -1, -1, 0, 0, 0)
LEVEL = (AT_MARKET, AT_MARKET, 0, 1, AT_MARKET, 0, 1, AT_MARKET, 0, 0)

# What is sent is an order in the low bits, and its lots above them. Zero lots mean the task's own size.
ORDER_BITS = 4
ORDER_MASK = (1 << ORDER_BITS) - 1


def sized(order: Any, lots: NDArray[Any]) -> NDArray[Any]:
    """A wait where there are no lots."""
    return np.where(lots > 0, lots << ORDER_BITS | order, Order.WAIT)


def any_limit_order(orders: tuple[int, ...]) -> bool:
    return any(LEVEL[order] != AT_MARKET for order in orders)
