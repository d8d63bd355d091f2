"""Limit orders that are placed at some rows and left to rest, to see what a fill model does with them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Costs
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.sim.config import Environment, Steering
from foxrl.sim.fill import Fill
from foxrl.sim.inputs import OWN_INPUTS
from foxrl.sim.market_data import Window
from foxrl.sim.orders import Order
from foxrl.sim.simulator import Episodes

_ORDERS = {1: (Order.BUY_AT_BEST, Order.BUY_AT_SECOND), -1: (Order.SELL_AT_BEST, Order.SELL_AT_SECOND)}


class Rested(NamedTuple):
    price: NDArray[Any]  # [orders]
    filled_at: NDArray[Any]  # [orders]: the step in which the last lot filled, or else `steps`
    depth: NDArray[Any]  # [orders, steps]: at which its price stood; ORDER_DEPTHS for any deeper


def rest_orders(
    market: Market, fill: Fill, starts: NDArray[Any], side: int, depth: int, steps: int, lots: int = 1
) -> Rested:
    """Without latency. Each start needs `steps` + 1 more rows."""
    orders = (Order.WAIT, _ORDERS[side][depth])
    environment = Environment(
        market, Scaler([], [], []), OWN_INPUTS, orders, fill, Costs(0, 0), steps + 1, lots, lots, 0
    )

    def play(window: Window) -> Rested:
        episodes, count = Episodes(environment, window, Steering()), len(window.accounts)
        filled_at = np.zeros(count, np.int64)
        for step in range(steps):
            episodes.send(np.full(count, orders[step == 0]))
            filled_at += episodes.accounts["lots_traded"] < lots
        prices, depths = np.empty(count, np.int32), np.empty((count, steps), np.int8)
        episodes.call("track_limit_price", orders[1], steps, prices, depths)
        return Rested(prices, filled_at, depths)

    return Rested._make(map(np.concatenate, zip(*map(play, environment.tapes.windows(starts)), strict=True)))
