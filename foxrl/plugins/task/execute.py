from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foxrl.baselines import execution as rules
from foxrl.baselines.play import Rule, best_threshold, random_orders
from foxrl.baselines.teacher import Teacher, ThresholdRule
from foxrl.contracts.commands import Action, OrderCode
from foxrl.contracts.data import Actions
from foxrl.errors import FoxrlError
from foxrl.offline.demonstrations import Demonstrator, constant_demonstrator
from foxrl.plugins.task.on_market import Lots, OnMarket
from foxrl.sim.config import SimConfig
from foxrl.sim.mandate import Mandate

_ORDERS = (OrderCode.WAIT, OrderCode.BUY, OrderCode.BUY_AT_BEST, OrderCode.BUY_AT_SECOND, OrderCode.FLATTEN)
_IMBALANCE_LIMITS = (0.97, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5)
_CHILDREN = 10
_PATIENCE = 0.75  # of the horizon


@dataclass(frozen=True)
class Execute(OnMarket):
    """Buy or sell a parent order within the horizon. What is left then crosses."""

    lots: Lots
    child_lots: Lots | None
    urgency: Annotated[float, Field(ge=1e-3, le=100)]
    learn_from: Literal["follow", "rule"] | None

    rule_names = ("cross", "twap", "almgren_chriss", "join", "follow", "rule", "follow_all", "random")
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
        super().__post_init__()
        if self.mandate.order_lots > self.lots:
            raise FoxrlError(
                f"task.child_lots={self.child_lots} is more than task.lots={self.lots}. Lower it."
            )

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
        if not sim_config.can_rest:
            return {"imbalance_limit": np.inf}
        rule_at = partial(rules.follow, sim_config.market)
        return {"imbalance_limit": best_threshold(sim_config, rule_at, _IMBALANCE_LIMITS, train_starts)}

    def baselines(self, sim_config: SimConfig, tuned: Mapping[str, Any]) -> dict[str, Rule]:
        lots, horizon, market = sim_config.mandate.opening_lots, sim_config.horizon, sim_config.market
        passive = {
            "join": rules.join,
            "follow": rules.follow(market),
            "rule": rules.follow(market, tuned["imbalance_limit"]),
        }
        if sim_config.mandate.order_lots < lots:  # the network cannot do this, but a desk would try it first
            passive["follow_all"] = rules.with_all_that_is_left(passive["follow"])
        return {
            "cross": rules.cross,
            "twap": rules.on_schedule(rules.twap_steps(lots, horizon), horizon),
            "almgren_chriss": rules.on_schedule(
                rules.almgren_chriss_steps(lots, horizon, self.urgency), horizon
            ),
            **(passive if sim_config.can_rest else {}),
            "random": random_orders(sim_config.commands),
        }

    def demonstrators(self, sim_config: SimConfig) -> dict[str, Demonstrator]:
        """Schedules at market, in the adapter's own terms."""
        passive = {"passive_then_cross": constant_demonstrator(0.3, 0.0, _PATIENCE * sim_config.horizon)}
        return {
            "twap": constant_demonstrator(0.0, 1.0),
            "front_loaded": constant_demonstrator(0.3, 1.0),
            "back_loaded": constant_demonstrator(-0.5, 1.0),
            **(passive if sim_config.can_rest else {}),
        }

    def teacher(self, sim_config: SimConfig, tuned: Mapping[str, Any]) -> Teacher | None:
        """The rule, as a function of what the network sees."""
        orders, scaler, column = sim_config.orders, sim_config.scaler, sim_config.inputs.index
        if (
            sim_config.continuous
            or not self.learn_from
            or "l1_imbalance" not in scaler.names
            or not {OrderCode.WAIT, OrderCode.BUY, OrderCode.BUY_AT_BEST} <= set(orders)
        ):
            return None
        imbalance, gain = column("l1_imbalance"), scaler.gain[scaler.names.index("l1_imbalance")]
        limit = (tuned["imbalance_limit"] - 0.5) * gain if self.learn_from == "rule" and gain else np.inf
        leads = ThresholdRule(column("order_ticks_from_touch"), -1, 0, orders.index(OrderCode.WAIT))
        return Teacher(
            orders.index(OrderCode.BUY_AT_BEST),
            (leads, ThresholdRule(imbalance, 1, limit, orders.index(OrderCode.BUY))),
        )
