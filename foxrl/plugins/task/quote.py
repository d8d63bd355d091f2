from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule, play_rules
from foxrl.baselines.quoting import QuotingRule, best_quotes, calibrate
from foxrl.baselines.teacher import Teacher
from foxrl.contracts.quoter import Calibration, Maker
from foxrl.plugins.task.on_market import WithinLimit
from foxrl.sim.commands import Send
from foxrl.sim.config import SimConfig

_LEAST_T = 5  # high, since the rules were tuned on these episodes, which may overlap


@dataclass(frozen=True)
class MarketMaking(WithinLimit):
    """Earn the spread with a bid and an ask, starting and ending flat."""

    rule_kind = QuotingRule
    provides = frozenset({"quoting"})
    needs = frozenset({"two quotes"})
    refuses: ClassVar = {("bars",): "Bars have no queue, and a quote's profit rests on its place in one."}
    usual_demonstrators, usual_orders_held = ("flat", "random"), 3

    def _study(self, sim_config: SimConfig, train_starts: NDArray[Any]) -> dict[str, Any]:
        calibration = calibrate(sim_config, train_starts)
        return {"calibration": calibration and calibration._asdict()}

    def _known(self, sim_config: SimConfig, studied: Mapping[str, Any]) -> Maker:
        calibration = studied["calibration"] and Calibration(**studied["calibration"])
        return Maker(sim_config.mandate.orders_held, sim_config.horizon, calibration)

    def teacher(
        self, sim_config: SimConfig, tuned: Mapping[str, Any], train_starts: NDArray[Any]
    ) -> Teacher | None:
        """Most quoting loses money. Unless a rule is shown to earn, the policy starts from not quoting."""
        rules = self.rules(sim_config, tuned)
        for outcome in play_rules(sim_config, list(rules.values()), train_starts):
            if outcome.results.mean() > _LEAST_T * outcome.results.std() / len(train_starts) ** 0.5:
                return None
        idle = np.flatnonzero(np.isin(sim_config.commands, [Send.WAIT, Send.CANCEL]).all(1))
        return Teacher(int(idle[0]), ()) if len(idle) else None

    def optimum(self, sim_config: SimConfig) -> tuple[Rule, float] | None:
        law = sim_config.market.feed.quoting_law
        return best_quotes(sim_config, law) if law and sim_config.mandate.order_lots == 1 else None
