"""Plays the baseline plugins of `task=quote`, and its known optimum."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule, best_settings
from foxrl.config.choices import Choice
from foxrl.contracts.commands import Command
from foxrl.contracts.quoter import Maker, Standing
from foxrl.errors import FoxrlError
from foxrl.market.quoting_market import CUT, QUOTED, QuotingMarket, Terms
from foxrl.registry import BASELINE
from foxrl.sim.commands import Send, packed, priced
from foxrl.sim.config import SimConfig

_SIDES = (1, -1)  # of the two slots
_AT_TOUCH = [packed(Command("limit", side, short_of_mid=True)) for side in _SIDES]


class QuotingRule:
    def __init__(self, name: str, sim_config: SimConfig, maker: Maker) -> None:
        self.name, self._sim_config, self._maker = name, sim_config, maker
        self._plugin = Choice.of(BASELINE, name).build()
        self.choices = self._plugin.choices(maker)

    def tuned_on(self, starts: NDArray[Any]) -> dict[str, Any]:
        return best_settings(self._sim_config, self.at, self.choices, starts)

    def at(self, settings: Mapping[str, Any]) -> Rule:
        usual = {key: values[0] for key, values in self.choices.items()}
        return partial(self._commands, usual | dict(settings))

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
            ticks, is_on = map(np.asarray, self._plugin.quote(self._maker, now, side, **settings))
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
