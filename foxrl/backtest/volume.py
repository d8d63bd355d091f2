"""What others traded while our episodes ran."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import TRADE_HALF_TICKS
from foxrl.sim.config import SimConfig


class Traded(NamedTuple):
    """For each episode, over its whole horizon."""

    lots: NDArray[Any]
    vwap_ticks: NDArray[Any]  # 0 where nothing traded


def traded_by_others(sim_config: SimConfig, starts: NDArray[Any]) -> Traded:
    parts = []
    for market_data, accounts, _ in sim_config.data_loader.windows(starts):
        prices = market_data.events[:, TRADE_HALF_TICKS] / (2 * sim_config.market.units_a_tick)
        so_far = np.stack([market_data.volume_so_far(), market_data.volume_so_far(prices)])
        parts.append(so_far[:, accounts["start"] + sim_config.horizon] - so_far[:, accounts["start"]])
    lots, value = np.hstack(parts)
    return Traded(lots, value / lots.clip(1))
