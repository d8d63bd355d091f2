"""The size of a typical return, so that one set of defaults suits any instrument."""

import numpy as np
from scipy.signal import lfilter

from foxrl.sim.config import Environment


def typical_return(environment: Environment, train: range, gamma: float) -> float:
    """In the task's unit: the discounted return of holding the largest position, with one trade's cost."""
    market, rows = environment.market, slice(train.start, train.stop)
    moves = np.diff(market.mid_ticks[rows]) * (np.diff(market.row_segment[rows]) == 0)
    reach = min(gamma, 1 - 1 / environment.horizon)
    returns = lfilter([1], [1, -reach], moves[::-1])
    cost = np.median(market.feature("spread_ticks", rows)) / 2 + abs(environment.costs.fee_ticks)
    lots = environment.max_position / environment.lots_a_result
    return float(lots * np.sqrt(np.mean(returns**2) + cost**2))
