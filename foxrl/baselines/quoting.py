"""Plays the baseline plugins of `task=quote`, and its known optimum."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.baselines.plugged import PluggedRule
from foxrl.contracts.commands import Command
from foxrl.contracts.quoter import Standing
from foxrl.errors import FoxrlError
from foxrl.market.quoting_market import CUT, QUOTED, QuotingMarket, Terms
from foxrl.sim.commands import Send, packed, priced
from foxrl.sim.config import SimConfig

_SIDES = (1, -1)  # of the two slots
_AT_TOUCH = [packed(Command("limit", side, short_of_mid=True)) for side in _SIDES]


class QuotingRule(PluggedRule):
    def _commands(
        self, settings: Mapping[str, Any], accounts: NDArray[Any], rows: NDArray[Any], *_: Any
    ) -> NDArray[Any]:
        market, position = self._sim_config.market, accounts["position"] / self._sim_config.mandate.order_lots
        book = (market.feature(name, rows) for name in ("spread_ticks", "l1_imbalance"))
        now, commands = (
            Standing(int(accounts["step"][0]), position, *book),
            np.empty((len(rows), 2), np.int64),
        )
        for slot, side in enumerate(_SIDES):
            ticks, is_on = map(np.asarray, self._plugin.quote(self._known, now, side, **settings))
            if ticks.dtype.kind not in "iu" or {ticks.shape, is_on.shape} - {(), rows.shape}:
                raise FoxrlError(
                    f"The baseline {self.name} should give a Quote of whole ticks, "
                    "one for all episodes or one for each."
                )
            commands[:, slot] = np.where(is_on, priced(_AT_TOUCH[slot], np.array(0), ticks), Send.CANCEL)
        return commands


def best_quotes(sim_config: SimConfig, law: QuotingMarket) -> tuple[Rule, float]:
    """In money, with its long-run mean."""
    limit, states = sim_config.mandate.max_position, law.states(sim_config.market)
    expected, choices = law.solve(Terms(sim_config.horizon, limit, *sim_config.costs[:2]))
    table = np.insert(np.where(QUOTED, _AT_TOUCH, Send.CANCEL), CUT, [Send.FLATTEN, Send.CANCEL], 0)

    def commands(accounts: NDArray[Any], rows: NDArray[Any], *_: Any) -> NDArray[Any]:
        return table[choices[accounts["step"], accounts["position"] + limit, states[rows]]]

    return commands, expected
