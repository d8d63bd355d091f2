from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule, best_settings, random_orders
from foxrl.baselines.trading import signal_rule, stay_flat, stay_long
from foxrl.errors import FoxrlError
from foxrl.market.rows import Market
from foxrl.plugins.task.on_market import Lots, OnMarket
from foxrl.sim.config import SimConfig
from foxrl.sim.mandate import Mandate

_THRESHOLD_QUANTILES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99)


@dataclass(frozen=True)
class Trade(OnMarket):
    """Earn ticks within the horizon, starting and ending flat."""

    lots: Lots
    max_position: Lots | None

    rule_names = ("flat", "random", "long", "rule")
    unit = "ticks an episode"
    usual_demonstrators = ("rule", "flat", "long", "random")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mandate.max_position < self.lots:
            raise FoxrlError(
                f"task.lots={self.lots} is more than task.max_position={self.max_position}, so no order "
                "could fill. Raise the limit or lower the size."
            )

    @property
    def mandate(self) -> Mandate:
        return Mandate(self.lots, self.max_position or self.lots, self.close_penalty_ticks)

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


def _signal(market: Market) -> NDArray[Any]:
    return market.feature("alpha_logit") if market.has_alpha else market.feature("l1_imbalance") - 0.5
