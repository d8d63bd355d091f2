from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule, best_settings, random_orders
from foxrl.baselines.trading import oracle_rule, signal_rule, stay_flat, stay_long
from foxrl.market.rows import Market
from foxrl.plugins.task.on_market import WithinLimit
from foxrl.sim.config import SimConfig

_THRESHOLD_QUANTILES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99)


@dataclass(frozen=True)
class Trade(WithinLimit):
    """Earn ticks within the horizon, starting and ending flat."""

    rule_names = ("flat", "random", "long", "rule")
    usual_demonstrators = ("rule", "flat", "long", "random")

    def tune(self, sim_config: SimConfig, train_starts: NDArray[Any]) -> dict[str, Any]:
        signal = _signal(sim_config.market)
        seen = signal[train_starts.min() : train_starts.max() + sim_config.horizon]
        thresholds = np.quantile(np.abs(seen), _THRESHOLD_QUANTILES).tolist()
        choices = {"threshold": [np.inf, *thresholds]}
        return best_settings(sim_config, lambda tuned: signal_rule(signal, **tuned), choices, train_starts)

    def rules(self, sim_config: SimConfig, tuned: Mapping[str, Any]) -> dict[str, Rule]:
        return {
            "flat": stay_flat,
            "random": random_orders(sim_config.commands),
            "long": stay_long,
            "rule": signal_rule(_signal(sim_config.market), tuned["threshold"]),
        }

    def optimum(self, sim_config: SimConfig) -> tuple[Rule, float] | None:
        market = sim_config.market
        if not market.feed.optimum or sim_config.mandate.max_position > 1:
            return None
        known = market.feed.optimum(market, sim_config.horizon, sim_config.costs.taker_fee_ticks)
        return oracle_rule(known), known.expected_ticks


def _signal(market: Market) -> NDArray[Any]:
    return market.feature("alpha_logit") if market.has_alpha else market.feature("l1_imbalance") - 0.5
