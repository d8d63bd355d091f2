"""What others traded while our episodes ran."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.judge.intervals import FloatArray
from foxrl.market.events import TRADE_HALF_TICKS
from foxrl.sim.config import SimConfig
from foxrl.sim.market_data import volume_so_far


class Traded(NamedTuple):
    """For each episode, up to its deadline or its horizon."""

    lots: FloatArray
    vwap_ticks: FloatArray  # 0 where nothing traded


def traded_by_others(sim_config: SimConfig, starts: NDArray[Any]) -> Traded:
    parts = []
    for market_data, accounts, _ in sim_config.data_loader.windows(starts):
        prices = market_data.events[:, TRADE_HALF_TICKS] / (2 * sim_config.market.units_a_tick)
        value = volume_so_far(market_data.events, market_data.rows["event"], prices)
        so_far, first = np.stack([market_data.row_volume, value]), accounts["start"]
        parts.append(so_far[:, first + sim_config.steps_of(accounts)] - so_far[:, first])
    lots, value = np.hstack(parts)
    return Traded(lots, value / lots.clip(1))
