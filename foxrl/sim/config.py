"""A market with the terms of trading on it: all that the simulator needs to play episodes."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Costs
from foxrl.market.rows import Market
from foxrl.market.scaler import NEUTRAL, Scaler
from foxrl.sim.core.library import DECLARED, call
from foxrl.sim.fill import DrawnFill, Fill
from foxrl.sim.inputs import input_layout
from foxrl.sim.market_data import MarketDataLoader
from foxrl.sim.orders import ORDER_MASK, any_limit_order

SIM_PARAMS = DECLARED.struct("SimParams")
POINT_WIDTH, _MOST_MIRRORED = map(DECLARED.constant, ("POINT_WIDTH", "MOST_MIRRORED"))


class RolloutParams(NamedTuple):
    """What may change from one batch of episodes to the next."""

    key: int = 0
    exploration: float | None = None  # None plays greedily
    threshold: float = 0.0
    attenuation: float = 1.0


@dataclass(frozen=True)
class SimConfig:
    market: Market
    scaler: Scaler
    inputs: tuple[str, ...]
    orders: tuple[int, ...]
    fill: Fill
    costs: Costs
    horizon: int
    lots: int  # an order
    max_position: int
    close_penalty_ticks: int
    is_execution: bool = False  # a parent order of `max_position` lots
    continuous: bool = (
        False  # a network's actions are points for the adapter; `orders` are then the rules' alone
    )

    @cached_property
    def data_loader(self) -> MarketDataLoader:
        ages = partial(self.fill.fill_ages, self.market) if isinstance(self.fill, DrawnFill) else None
        return MarketDataLoader(self.market, self.scaler, self._base_params, self.costs.latency_ns, ages)

    @property
    def actions(self) -> int:
        """How many there are, or how many numbers one has."""
        return POINT_WIDTH if self.continuous else len(self.orders)

    @property
    def lots_a_result(self) -> int:
        """The result of a parent order is for each of its lots."""
        return self.max_position if self.is_execution else 1

    @property
    def can_rest(self) -> bool:
        """Whether limit orders mean anything here."""
        return self.market.has_queues or isinstance(self.fill, DrawnFill)

    @property
    def has_sized_orders(self) -> bool:
        """Whether a network's orders carry sizes of their own."""
        return self.continuous or max(self.orders) > ORDER_MASK

    @property
    def input_layout(self) -> tuple[int, bool, bool, bool]:
        return input_layout(self.inputs, len(self.scaler.names))

    def lots_an_order(self, attenuation: float) -> int:
        return call("lots_an_order", self._base_params, float(attenuation))

    def episodes_from(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The starts that judge these rows. A parent order is both bought and sold from each."""
        return rows.repeat(2) if self.is_execution else rows

    def params(self, rollout_params: RolloutParams, first_episode: int) -> NDArray[Any]:
        params = self._base_params.copy()
        params["key"] = rollout_params.key
        params["first_episode"] = first_episode
        params["lots"] = self.lots_an_order(rollout_params.attenuation)
        params["threshold"] = rollout_params.threshold if self.market.has_alpha else 0
        params["exploration"] = rollout_params.exploration or 0
        params["explore"] = rollout_params.exploration is not None
        return params

    @cached_property
    def _base_params(self) -> NDArray[Any]:
        params, market = np.zeros(1, SIM_PARAMS), self.market
        params["fee_ticks"] = self.costs.fee_ticks / self.lots_a_result
        params["half_unit_ticks"] = 0.5 / market.units_a_tick / self.lots_a_result
        params["horizon"] = self.horizon
        params["lots"] = self.lots
        params["max_position"] = self.max_position
        params["units_a_tick"] = market.units_a_tick
        params["close_penalty"] = self.close_penalty_ticks * market.units_a_tick
        params["is_execution"] = self.is_execution
        params["rests"] = any_limit_order(self.orders)
        last_names = self.scaler.names[::-1][:_MOST_MIRRORED]
        params["mirrored"] = sum(1 << bit for bit, name in enumerate(last_names) if name in NEUTRAL)
        params["queue_setting"] = self.fill.queue_setting
        params["drawn_lots"] = self.fill.drawn_lots if isinstance(self.fill, DrawnFill) else 0
        return params
