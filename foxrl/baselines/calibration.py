"""How far trades reach from the mid, for the rules that quote by a formula."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.quoter import Calibration
from foxrl.market.events import TRADE_HALF_TICKS, TRADE_LOTS
from foxrl.sim.config import SimConfig
from foxrl.sim.market_data import Window

_NEAR_THE_TOUCH = np.linspace(0.3, 0.9, 7)  # quantiles of the reach; the far tail is no exponential


def calibrate(sim_config: SimConfig, starts: NDArray[Any]) -> Calibration | None:
    parts = [_steps_of(window, sim_config.horizon) for window in sim_config.data_loader.windows(starts)]
    moves, reaches = map(np.concatenate, zip(*parts, strict=True))
    if not (reaches > 0).any():
        return None
    depths = np.unique(np.quantile(reaches[reaches > 0], _NEAR_THE_TOUCH, method="nearest"))
    if len(depths) == 1:  # as on a one-tick book, where few trades go deeper
        depths = np.append(depths, depths + 1)
    counts = np.maximum((reaches >= depths[:, None]).sum(1), 0.5)
    slope, intercept = np.polyfit(depths, np.log(counts / len(reaches)), 1)
    return Calibration(float(moves.std()), float(np.exp(intercept)), float(-slope))


def _steps_of(window: Window, horizon: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """In ticks: each step's move of the mid, and on each side the depth of its deepest trade."""
    rows, events = window.market_data.rows, window.market_data.events
    steps = np.unique(window.accounts["start"][:, None] + np.arange(horizon))
    mids, trades = (rows["bid"] + rows["ask"]) / 2, np.flatnonzero(events[:, TRADE_LOTS])
    row, side = np.searchsorted(rows["event"], trades) - 1, np.sign(events[trades, TRADE_LOTS])
    reaches = np.zeros((2, len(rows)))
    np.maximum.at(reaches, ((side > 0) * 1, row), side * (events[trades, TRADE_HALF_TICKS] / 2 - mids[row]))
    return mids[steps + 1] - mids[steps], reaches[:, steps].ravel()
