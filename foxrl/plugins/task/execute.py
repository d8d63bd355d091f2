import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foxrl.baselines.execution import PlainRule, parent_of
from foxrl.baselines.play import Rule, random_orders
from foxrl.baselines.teacher import Teacher
from foxrl.baselines.teaching import fit_teacher, fit_teachers
from foxrl.baselines.volume_curve import VolumeCurve, fit_rates
from foxrl.config.schema import BEST
from foxrl.contracts.commands import Action, OrderCode
from foxrl.contracts.data import Actions
from foxrl.errors import FoxrlError
from foxrl.offline.demonstrations import Demonstrator, constant_demonstrator
from foxrl.plugins.task.on_market import Lots, OnMarket
from foxrl.registry import BASELINE, find
from foxrl.sim.config import SimConfig
from foxrl.sim.mandate import Mandate

log = logging.getLogger(__name__)

_ORDERS = (OrderCode.WAIT, OrderCode.BUY, OrderCode.BUY_AT_BEST, OrderCode.BUY_AT_SECOND, OrderCode.FLATTEN)
_CHILDREN = 10
_PATIENCE = 0.75  # of the horizon


@dataclass(frozen=True)
class Execute(OnMarket):
    """Buy or sell a parent order within the horizon. What is left then crosses."""

    lots: Lots
    child_lots: Lots | None
    urgency: Annotated[float, Field(ge=1e-3, le=100)]
    learn_from: str | None
    baselines: list[str]

    provides = frozenset({"a parent order"})
    # The flow map's adapter has no price inside the spread.
    cloneable = ("cross", "twap", "almgren_chriss", "obizhaeva_wang", "join", "follow", "rule", "follow_all")
    unit = "ticks a lot"
    usual_demonstrators = (
        "twap",
        "front_loaded",
        "back_loaded",
        "passive_then_cross",
        "follow",
        "follow_all",
        "random",
    )

    def __post_init__(self) -> None:
        for name in set(self.rule_names) - {"random"}:
            find(BASELINE, name)
        super().__post_init__()
        if self.mandate.order_lots > self.lots:
            raise FoxrlError(
                f"task.child_lots={self.child_lots} is more than task.lots={self.lots}. Lower it."
            )

    @property
    def rule_names(self) -> tuple[str, ...]:
        """The teacher plays even if it is not listed, and so does `random`."""
        teacher = [self.learn_from] if self.learn_from and self.learn_from != BEST else []
        return tuple(dict.fromkeys([*self.baselines, *teacher, "random"]))

    @property
    def mandate(self) -> Mandate:
        return Mandate(
            order_lots=self.child_lots or max(1, self.lots // _CHILDREN),
            max_position=self.lots,
            close_penalty_ticks=self.close_penalty_ticks,
            opening_lots=self.lots,
            reduces_only=True,
            ends_when_flat=True,
        )

    def orders(self, actions: Actions) -> tuple[Action, ...]:
        """A sale is a mirrored purchase, so the numbered orders to sell are left out."""
        given = super().orders(actions)
        if orders := tuple(order for order in given if order in _ORDERS or not isinstance(order, int)):
            return orders
        raise FoxrlError(
            "task=execute uses the orders to wait, buy and flatten, and these actions have none."
        )

    def tune(self, sim_config: SimConfig, train_starts: NDArray[Any]) -> dict[str, Any]:
        rates = fit_rates(sim_config, train_starts)
        settings = {rule.name: rule.tuned_on(train_starts) for rule in self._playing(sim_config, rates)}
        released = {"imbalance_limit": np.inf} | settings.get("rule", {})  # programs may read this key
        return released | {"settings": settings, "volume_rates": rates}

    def rules(self, sim_config: SimConfig, tuned: Mapping[str, Any]) -> dict[str, Rule]:
        playing = self._playing(sim_config, tuned.get("volume_rates", [1.0]))
        rules = {rule.name: rule.at(_settings_in(tuned).get(rule.name, {})) for rule in playing}
        return rules | {"random": random_orders(sim_config.commands)}

    def _playing(self, sim_config: SimConfig, rates: Sequence[float]) -> list[PlainRule]:
        parent = parent_of(sim_config, self.urgency, VolumeCurve(sim_config.market.calendar, rates))
        rules = (PlainRule(name, sim_config, parent) for name in self.rule_names if name != "random")
        if playing := [rule for rule in rules if rule.choices is not None]:
            return playing
        raise FoxrlError("None of task.baselines can play with these sizes and this data. Add twap to them.")

    def demonstrators(self, sim_config: SimConfig) -> dict[str, Demonstrator]:
        """Schedules at market, in the adapter's own terms."""
        passive = {"passive_then_cross": constant_demonstrator(0.3, 0.0, _PATIENCE * sim_config.horizon)}
        return {
            "twap": constant_demonstrator(0.0, 1.0),
            "front_loaded": constant_demonstrator(0.3, 1.0),
            "back_loaded": constant_demonstrator(-0.5, 1.0),
            **(passive if sim_config.can_rest else {}),
        }

    def teacher(
        self, sim_config: SimConfig, tuned: Mapping[str, Any], train_starts: NDArray[Any]
    ) -> Teacher | None:
        if sim_config.continuous or not self.learn_from or not sim_config.shape.has_limit_orders:
            return None
        rules = self.rules(sim_config, tuned)
        del rules["random"]
        if self.learn_from == BEST:
            return _best_teacher(sim_config, rules, train_starts)
        if self.learn_from not in rules:
            raise FoxrlError(
                f"task.learn_from={self.learn_from} cannot teach with these sizes and this data. Choose "
                f"{BEST}, null, or one of {', '.join(rules)}."
            )
        return fit_teacher(sim_config, rules[self.learn_from], train_starts)


def _best_teacher(sim_config: SimConfig, rules: Mapping[str, Rule], starts: NDArray[Any]) -> Teacher:
    """Each rule gets one, since the actions may follow one better than another."""
    teachers = dict(zip(rules, fit_teachers(sim_config, list(rules.values()), starts), strict=True))
    best = max(teachers, key=lambda name: teachers[name].play(sim_config, starts).returns.mean())
    log.info("The policy starts from %s.", best)
    return teachers[best]


def _settings_in(tuned: Mapping[str, Any]) -> Mapping[str, Any]:
    """By rule. Release 0.1.0 stored only those of `rule`."""
    settings: Mapping[str, Any] = tuned.get("settings", {"rule": tuned})
    return settings
