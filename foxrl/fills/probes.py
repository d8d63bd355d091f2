"""Limit orders that are placed at some rows and left to rest, to see what a fill model does with them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Costs
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.fill import Fill
from foxrl.sim.inputs import ACCOUNT_INPUTS
from foxrl.sim.market_data import Window
from foxrl.sim.orders import OrderCode
from foxrl.sim.simulator import VectorSimulator

_ORDERS = {
    1: (OrderCode.BUY_AT_BEST, OrderCode.BUY_AT_SECOND),
    -1: (OrderCode.SELL_AT_BEST, OrderCode.SELL_AT_SECOND),
}


class ProbeOutcome(NamedTuple):
    price: NDArray[Any]  # [orders]
    filled_at: NDArray[Any]  # [orders]: the step in which the last lot filled, or else `steps`
    depth: NDArray[Any]  # [orders, steps]: at which its price stood; ORDER_DEPTHS for any deeper


def probe_orders(
    market: Market, fill: Fill, starts: NDArray[Any], side: int, depth: int, steps: int, lots: int = 1
) -> ProbeOutcome:
    """Without latency. Each start needs `steps` + 1 more rows."""
    orders = (OrderCode.WAIT, _ORDERS[side][depth])
    sim_config = SimConfig(
        market, Scaler([], [], []), ACCOUNT_INPUTS, orders, fill, Costs(0, 0), steps + 1, lots, lots, 0
    )

    def play(window: Window) -> ProbeOutcome:
        simulator, count = VectorSimulator(sim_config, window, RolloutParams()), len(window.accounts)
        filled_at = np.zeros(count, np.int64)
        for step in range(steps):
            simulator.send(np.full(count, orders[step == 0]))
            filled_at += simulator.accounts["lots_traded"] < lots
        prices, depths = np.empty(count, np.int32), np.empty((count, steps), np.int8)
        simulator.call("track_limit_price", orders[1], steps, prices, depths)
        return ProbeOutcome(prices, filled_at, depths)

    return ProbeOutcome._make(
        map(np.concatenate, zip(*map(play, sim_config.data_loader.windows(starts)), strict=True))
    )
