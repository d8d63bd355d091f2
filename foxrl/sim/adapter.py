"""A point (size, urgency) in [-1, 1]² as an order, and back: the reference for kernels/cuda/adapter.cuh.

docs/flowmap.md states the rules.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.book import compiled
from foxrl.sim.episode import lots_in_flight
from foxrl.sim.exchange import order_terms
from foxrl.sim.orders import AT_MARKET, CANCEL, LEVEL, ORDER_BITS, ORDER_MASK, Order

WIDTH = 2
_EDGE = 0.8  # of the size: below minus this a parent order waits, and above it all that is left goes
_SLOWING = 4.0
_BEHIND, _TOUCH, _MARKET = -0.5, 0.5, 0.8  # of the urgency
_SLACK = 1e-4  # of a lot, so that rounding never moves a whole lot by a step
_MARGIN = 0.25  # of a cell, on each side, so that a little noise seldom changes the order
_TO_SELL = Order.SELL - Order.BUY


@compiled
def _share_of_parent(size: float, steps_left: int) -> float:
    return min(1.0, (_SLOWING**size if size <= 0 else steps_left ** (size / _EDGE)) / steps_left)


@compiled
def _size_for(share: float, steps_left: int) -> float:
    pace = max(share * steps_left, _SLOWING**-_EDGE)
    return math.log(pace) / math.log(_SLOWING) if pace <= 1 else _EDGE * math.log(pace) / math.log(steps_left)


@compiled
def order_for(control: Any, account: Any, sent: NDArray[np.int32], size: float, urgency: float) -> int:
    """It also carries forward the part of a lot by which a parent's market orders are ahead."""
    position = account.position + lots_in_flight(control, account, sent)
    market_share = max(0.0, min((urgency - _TOUCH) / (_MARKET - _TOUCH), 1.0)) if control.rests else 1.0
    to_side = 0
    if control.executes:
        left = abs(position)
        if left == 0 or size < -_EDGE:
            return Order.WAIT.value
        exact = left + np.float64(account.carried)
        wanted = exact * _share_of_parent(size, control.horizon - account.step)
        after = exact - market_share * wanted
        whole = min(int(after + _SLACK), left)
        account.carried = max(after - whole, 0.0)
        at_market = left - whole
        resting = min(math.ceil((1 - market_share) * wanted - _SLACK), left)
    else:
        target = math.floor(size * control.max_position + 0.5)
        resting, to_side = abs(target - position), _TO_SELL * (target < position)
        if resting == 0 or (2 * resting < control.lots and target != 0):
            return CANCEL if market_share == 1 and account.working_side != 0 else Order.WAIT.value
        at_market = int(market_share * resting + 0.5)
    if at_market > 0:
        return at_market << ORDER_BITS | Order.BUY + to_side
    if resting > 0:
        return resting << ORDER_BITS | Order.BUY_AT_BEST + (urgency < _BEHIND) + to_side
    return Order.WAIT.value


@compiled
def point_for(
    control: Any, account: Any, sent: NDArray[np.int32], order: int, across: float, up: float
) -> tuple[float, float]:
    """In the cell that sends `order`, or the nearest one. `across` and `up`, in [0, 1], place it there."""
    position = account.position + lots_in_flight(control, account, sent)
    side, lots = order_terms(control, position, order) if order != Order.WAIT else (0, 0)
    level = LEVEL[order & ORDER_MASK] if lots else 0
    if control.executes and lots == 0:
        smallest, largest = -1.0, -_EDGE
    elif control.executes:
        exact, steps_left = abs(position) + np.float64(account.carried), control.horizon - account.step
        most = lots + (account.carried if level == AT_MARKET else 0.0)
        smallest = _size_for((most - 1) / exact, steps_left)
        largest = 1.0 if lots == abs(position) else _size_for(most / exact, steps_left)
    else:
        if abs(position + side * lots) > control.max_position:  # the exchange would refuse it
            lots = level = 0
        elif lots == 0 and order != Order.WAIT:
            level = AT_MARKET
        target = position + side * lots
        smallest = max((target - 0.5) / control.max_position, -1.0)
        largest = min((target + 0.5) / control.max_position, 1.0)
    calmest, keenest = ((_MARKET, 1.0), (_BEHIND, _TOUCH), (-1.0, _BEHIND))[level - AT_MARKET]
    return _inside(smallest, largest, across), _inside(calmest, keenest, up)


@compiled
def _inside(low: float, high: float, place: float) -> float:
    return low + (high - low) * (_MARGIN + (1 - 2 * _MARGIN) * place)
