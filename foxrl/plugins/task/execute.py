import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from numpy.typing import NDArray
from pydantic import Field

from foxrl.baselines.execution import PlainRule, parent_of
from foxrl.baselines.play import Rule, play_rules
from foxrl.baselines.plugged import PluggedRule
from foxrl.baselines.teacher import Teacher
from foxrl.baselines.teaching import fit_teacher
from foxrl.baselines.volume_curve import VolumeCurve, fit_rates
from foxrl.config.durations import Horizon, steps_in
from foxrl.config.schema import BEST
from foxrl.config.sizes import Size, SizeOrShare
from foxrl.contracts.baseline import Parent
from foxrl.contracts.commands import Action, OrderCode
from foxrl.contracts.data import Actions
from foxrl.errors import FoxrlError
from foxrl.offline.demonstrations import Demonstrator, constant_demonstrator
from foxrl.plugins.task.on_market import OnMarket
from foxrl.sim.config import SimConfig
from foxrl.sim.mandate import Mandate

_ORDERS = (OrderCode.WAIT, OrderCode.BUY, OrderCode.BUY_AT_BEST, OrderCode.BUY_AT_SECOND, OrderCode.FLATTEN)
_SIDES = {"both": 0, "buy": 1, "sell": -1}
_CHILDREN = 10
_PATIENCE = 0.75  # of the horizon


@dataclass(frozen=True)
class Execute(OnMarket):
    """Buy or sell a parent order within the horizon. What is left then crosses."""

    child_lots: Size | None
    urgency: Annotated[float, Field(ge=1e-3, le=100)]
    learn_from: str | None
    min_lots: SizeOrShare | None = None
    min_horizon: Horizon | None = None
    side: Literal["both", "buy", "sell"] = "both"
    limit_ticks: Annotated[float, Field(ge=-1e5, le=1e5)] | None = None
    max_participation: Annotated[float, Field(gt=0, lt=1)] | None = None
    price_step: Annotated[int, Field(ge=1, le=1000)] = 1

    rule_kind, has_parent = PlainRule, True
    size_order = (
        *(("min_order", key) for key in ("lots", "min_lots", "child_lots")),
        *((key, "lots") for key in ("min_lots", "child_lots")),
    )
    provides = frozenset({"a parent order"})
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

    @property
    def plugged(self) -> Sequence[str]:
        """The teacher plays even if it is not listed."""
        teacher = [self.learn_from] if self.learn_from and self.learn_from != BEST else []
        return [name for name in dict.fromkeys([*self.baselines, *teacher]) if name != "random"]

    def _mandate(self, lots: Mapping[str, int], horizon: int, interval: int | str) -> Mandate:
        min_steps = steps_in(self.min_horizon, interval, "task.min_horizon") if self.min_horizon else 0
        if min_steps > horizon:
            raise FoxrlError(f"task.min_horizon={self.min_horizon} is longer than the horizon. Lower it.")
        return Mandate(
            order_lots=lots.get("child_lots", max(lots["min_order"], lots["lots"] // _CHILDREN)),
            max_position=lots["lots"],
            close_penalty_ticks=self.close_penalty_ticks,
            opening_lots=lots["lots"],
            reduces_only=True,
            ends_when_flat=True,
            side=_SIDES[self.side],
            min_lots=lots.get("min_lots", 0),
            min_steps=min_steps,
            price_step=self.price_step,
            limit_ticks=math.inf if self.limit_ticks is None else self.limit_ticks,
            max_participation=self.max_participation or 1.0,
        )

    def orders(self, actions: Actions) -> tuple[Action, ...]:
        """A sale is a mirrored purchase, so the numbered orders to sell are left out."""
        given = super().orders(actions)
        if orders := tuple(order for order in given if order in _ORDERS or not isinstance(order, int)):
            return orders
        raise FoxrlError(
            "task=execute uses the orders to wait, buy and flatten, and these actions have none."
        )

    def _study(self, sim_config: SimConfig, train_starts: NDArray[Any]) -> dict[str, Any]:
        return {"volume_rates": fit_rates(sim_config, train_starts)}

    def _known(self, sim_config: SimConfig, studied: Mapping[str, Any]) -> Parent:
        curve = VolumeCurve(sim_config.market.calendar, studied.get("volume_rates", [1.0]))
        return parent_of(sim_config, self.urgency, curve)

    def _playing(self, sim_config: SimConfig, studied: Mapping[str, Any], known: Any) -> list[PluggedRule]:
        if playing := super()._playing(sim_config, studied, known):
            return playing
        raise FoxrlError("None of task.baselines can play with these sizes and this data. Add twap to them.")

    def demonstrators(self, sim_config: SimConfig) -> dict[str, Demonstrator]:
        """Schedules at market, in the adapter's own terms."""
        passive = {"passive_then_cross": constant_demonstrator(0.3, 0.0, _PATIENCE)}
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
        rules = self._tuned_rules(sim_config, tuned, self._known(sim_config, tuned)._replace(may_be_cut=True))
        if self.learn_from == BEST:
            return _best_teacher(sim_config, rules, train_starts)
        if self.learn_from not in rules:
            raise FoxrlError(
                f"task.learn_from={self.learn_from} cannot teach with these sizes and this data. Choose "
                f"{BEST}, null, or one of {', '.join(rules)}."
            )
        return fit_teacher(sim_config, rules[self.learn_from], train_starts)._replace(
            imitates=self.learn_from
        )


def _best_teacher(sim_config: SimConfig, rules: Mapping[str, Rule], starts: NDArray[Any]) -> Teacher:
    """The actions may follow one rule better than another, so each is tried until none left earns more."""
    outcomes = play_rules(sim_config, list(rules.values()), starts)
    own = {name: outcome.returns.mean() for name, outcome in zip(rules, outcomes, strict=True)}
    teachers, means = {}, {}
    for name in sorted(own, key=own.__getitem__, reverse=True):
        teachers[name] = fit_teacher(sim_config, rules[name], starts)
        means[name] = teachers[name].play(sim_config, starts).returns.mean()
        if all(own[other] <= max(means.values()) for other in own.keys() - means.keys()):
            break
    best = max(means, key=means.__getitem__)
    return teachers[best]._replace(imitates=best)
