"""The size of a typical return, so that one set of defaults suits any instrument."""

import numpy as np
from numpy.typing import NDArray

from foxrl.market.core.library import call
from foxrl.sim.config import SimConfig


def discounted_sums(values: NDArray[np.float64], discount: float) -> NDArray[np.float64]:
    """Of each value and those before it. Importing scipy.signal for this would take a second."""
    sums = np.array(values, np.float64)
    call("discounted_sums", sums, len(sums), float(discount))
    return sums


def taker_cost(sim_config: SimConfig, train: range) -> float:
    """In ticks a lot, at the usual spread and price."""
    rows = slice(train.start, train.stop)
    spreads = sim_config.market.feature("spread_ticks", rows)
    return float(np.median(spreads) / 2 + abs(sim_config.usual_fees(rows)[1]))


def typical_return(sim_config: SimConfig, train: range, gamma: float) -> float:
    """In the task's unit: the discounted return of holding the largest position, with one trade's cost."""
    market, rows = sim_config.market, slice(train.start, train.stop)
    moves = np.diff(market.mid_ticks[rows]) * (np.diff(market.row_segment[rows]) == 0)
    reach = min(gamma, 1 - 1 / sim_config.horizon)
    returns = discounted_sums(moves[::-1], reach)
    lots = sim_config.mandate.max_position / sim_config.mandate.lots_a_result
    return float(lots * np.sqrt(np.mean(returns**2) + taker_cost(sim_config, train) ** 2))
