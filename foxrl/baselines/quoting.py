"""Plays the baseline plugins of `task=quote`, and its known optimum."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.baselines.plugged import PluggedRule
from foxrl.contracts.commands import Command
from foxrl.contracts.quoter import Maker, Standing
from foxrl.market.quoting_market import CUT, QUOTED, QuotingMarket, Terms
from foxrl.sim.commands import Send, packed, priced
from foxrl.sim.config import SimConfig
from foxrl.sim.simulator import VectorSimulator

_SIDES = (1, -1)  # of the two legs
_AT_TOUCH = [packed(Command("limit", side, short_of_mid=True)) for side in _SIDES]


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
    expected, choices = law.solve(Terms(sim_config.horizon, limit, *sim_config.costs[:2]))
    table = np.insert(np.where(QUOTED, _AT_TOUCH, Send.CANCEL), CUT, [Send.FLATTEN, Send.CANCEL], 0)

    def commands(episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
        accounts = episodes.accounts
        return table[choices[accounts["step"], accounts["position"] + limit, states[rows]]]

    return commands, expected
