"""Limit orders that are placed at some rows and left to rest, to see what a fill model does with them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Costs
from foxrl.contracts.commands import Command
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.sim.commands import Send, packed
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.fill import SimulatedFill
from foxrl.sim.inputs import AccountInputs
from foxrl.sim.mandate import Mandate
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import VectorSimulator


class ProbeOutcome(NamedTuple):
    price: NDArray[Any]  # [orders]
    filled_at: NDArray[Any]  # [orders]: the step in which the last lot filled, or else `steps`
    depth: NDArray[Any]  # [orders, steps]: at which its price stood; ORDER_DEPTHS for any deeper


def probe_orders(
    market: Market,
    fill: SimulatedFill,
    starts: NDArray[Any],
    side: int,
    depth: int,
    steps: int,
    lots: int = 1,
    latency_ns: int = 0,
) -> ProbeOutcome:
    """Each start needs `steps` + 1 more rows."""
    order, costs = Command("limit", side, depth=depth), Costs(latency_ns=latency_ns)
    sim_config = SimConfig(
        market, Scaler([], [], []), AccountInputs(), (order,), fill, costs, steps + 1, Mandate(lots, lots)
    )
    command = packed(order)

    def play(window: Window) -> ProbeOutcome:
        simulator, count = VectorSimulator(sim_config, window, RolloutParams()), len(window.accounts)
        filled_at = np.zeros(count, np.int64)
        for step in range(steps):
            simulator.send(np.full(count, command if step == 0 else Send.WAIT))
            filled_at += simulator.accounts["lots_traded"] < lots
        prices, depths = np.empty(count, np.int32), np.empty((count, steps), np.int8)
        simulator.call("track_limit_price", command, steps, prices, depths)
        return ProbeOutcome(prices, filled_at, depths)

    return ProbeOutcome._make(
        map(np.concatenate, zip(*map(play, sim_config.data_loader.windows(starts)), strict=True))
    )
