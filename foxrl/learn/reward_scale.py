"""The size of a typical return, so that one set of defaults suits any instrument."""

import numpy as np
from scipy.signal import lfilter

from foxrl.sim.config import SimConfig


def taker_cost(sim_config: SimConfig, train: range) -> float:
    """In ticks a lot, at the usual spread."""
    spreads = sim_config.market.feature("spread_ticks", slice(train.start, train.stop))
    return float(np.median(spreads) / 2 + abs(sim_config.costs.taker_fee_ticks))


def typical_return(sim_config: SimConfig, train: range, gamma: float) -> float:
    """In the task's unit: the discounted return of holding the largest position, with one trade's cost."""
    market, rows = sim_config.market, slice(train.start, train.stop)
    moves = np.diff(market.mid_ticks[rows]) * (np.diff(market.row_segment[rows]) == 0)
    reach = min(gamma, 1 - 1 / sim_config.horizon)
    returns = lfilter([1], [1, -reach], moves[::-1])
    lots = sim_config.mandate.max_position / sim_config.mandate.lots_a_result
    return float(lots * np.sqrt(np.mean(returns**2) + taker_cost(sim_config, train) ** 2))
