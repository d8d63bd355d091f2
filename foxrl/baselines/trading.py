"""Plays the baseline plugins of `task=trade`, and its known optimum."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.baselines.plugged import PluggedRule
from foxrl.contracts.data import Optimum
from foxrl.contracts.quoter import Standing
from foxrl.contracts.trader import TradingTerms
from foxrl.sim.commands import Send
from foxrl.sim.simulator import VectorSimulator

_NUMBERED = np.array(list(Send))


class TradingRule(PluggedRule):
    method = "trade"

    def _commands(self, known: TradingTerms, now: Standing, settings: Mapping[str, Any]) -> NDArray[Any]:
        order = self._plugin.trade(known, now, **settings)
        return self._chosen(_NUMBERED, order, len(now.position), "an order's number")


def oracle_rule(optimum: Optimum) -> Rule:
    def orders(episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
        accounts = episodes.accounts
        position, state = np.sign(accounts["position"]), optimum.row_state[rows]
        target = optimum.target_position[accounts["step"], position + 1, state]
        return np.select([target > position, target < position], [Send.BUY, Send.SELL], Send.WAIT)

    return orders
