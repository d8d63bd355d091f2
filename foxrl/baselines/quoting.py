"""Plays the baseline plugins of `task=quote` and its known optimum, and measures how far trades reach."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.baselines.plugged import PluggedRule
from foxrl.contracts.commands import Command
from foxrl.contracts.quoter import Calibration, Maker, Standing
from foxrl.market.events import TRADE_HALF_TICKS, TRADE_LOTS
from foxrl.market.quoting_market import CUT, QUOTED, QuotingMarket, Terms
from foxrl.market.rows import ALL
from foxrl.sim.commands import Send, packed, priced
from foxrl.sim.config import SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import VectorSimulator

_SIDES = (1, -1)  # of the two legs
_AT_TOUCH = [packed(Command("limit", side, short_of_mid=True)) for side in _SIDES]
_NEAR_THE_TOUCH = np.linspace(0.3, 0.9, 7)  # quantiles of the reach; the far tail is no exponential


class QuotingRule(PluggedRule):
    method = "quote"

    def _commands(self, known: Maker, now: Standing, settings: Mapping[str, Any]) -> NDArray[Any]:
        commands = np.empty((len(now.position), 2), np.int64)
        for leg, side in enumerate(_SIDES):
            ticks, is_on = self._plugin.quote(known, now, side, **settings)
            ticks, is_on = self._whole_numbers(
                [ticks, np.asarray(is_on, bool)], len(commands), "a Quote of whole ticks"
            )
            commands[:, leg] = np.where(is_on, priced(_AT_TOUCH[leg], np.array(0), ticks), Send.CANCEL)
        return commands


def best_quotes(sim_config: SimConfig, law: QuotingMarket) -> tuple[Rule, float]:
    """In money, with its long-run mean."""
    limit, states = sim_config.mandate.max_position, law.states(sim_config.market)
    expected, choices = law.solve(Terms(sim_config.horizon, limit, *sim_config.usual_fees(ALL)))
    table = np.insert(np.where(QUOTED, _AT_TOUCH, Send.CANCEL), CUT, [Send.FLATTEN, Send.CANCEL], 0)

    def commands(episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
        accounts = episodes.accounts
        return table[choices[accounts["step"], accounts["position"] + limit, states[rows]]]

    return commands, expected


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
