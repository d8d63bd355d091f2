from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.baselines.plugged import PluggedRule
from foxrl.contracts.data import Optimum
from foxrl.contracts.quoter import Standing
from foxrl.contracts.trader import TradingTerms
from foxrl.market.rows import ALL
from foxrl.plugins.task.on_market import WithinLimit
from foxrl.sim.commands import Send
from foxrl.sim.config import SimConfig
from foxrl.sim.simulator import VectorSimulator

_THRESHOLD_QUANTILES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99)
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


@dataclass(frozen=True)
class Trade(WithinLimit):
    """Earn ticks within the horizon, starting and ending flat."""

    rule_kind = TradingRule
    usual_demonstrators = ("rule", "flat", "long", "random")

    def _study(self, sim_config: SimConfig, train_starts: NDArray[Any]) -> dict[str, Any]:
        market, rows = sim_config.market, slice(train_starts.min(), train_starts.max() + sim_config.horizon)
        signal = (
            market.feature("alpha_logit", rows)
            if market.has_alpha
            else market.feature("l1_imbalance", rows) - 0.5
        )
        return {
            "signal_strengths": np.quantile(np.abs(signal), _THRESHOLD_QUANTILES).tolist(),
            "usual_price_ticks": float(np.median(market.mid_ticks[rows])),
        }

    def _known(self, sim_config: SimConfig, studied: Mapping[str, Any]) -> TradingTerms:
        return TradingTerms(
            sim_config.mandate.orders_held,
            sim_config.horizon,
            sim_config.costs.fees_at(studied.get("usual_price_ticks", 0.0))[1],
            sim_config.market.has_alpha,
            studied.get("signal_strengths", ()),
        )

    def optimum(self, sim_config: SimConfig) -> tuple[Rule, float] | None:
        market = sim_config.market
        if not market.feed.optimum or sim_config.mandate.max_position > 1:
            return None
        known = market.feed.optimum(market, sim_config.horizon, sim_config.usual_fees(ALL)[1])
        return oracle_rule(known), known.expected_ticks
