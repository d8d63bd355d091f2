"""What others traded while our episodes ran."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import TRADE_LOTS
from foxrl.sim.config import SimConfig


def visible_volume(sim_config: SimConfig, starts: NDArray[Any]) -> int:
    """Summed over the episodes. Trades without a side do not count, since they never fill us."""
    volume = 0
    for market_data, accounts, _ in sim_config.data_loader.windows(starts):
        so_far = np.abs(market_data.events[:, TRADE_LOTS]).cumsum(dtype=np.int64)[market_data.rows["event"]]
        volume += int((so_far[accounts["start"] + sim_config.horizon] - so_far[accounts["start"]]).sum())
    return volume
