"""A market with the terms of trading on it, and batches of episodes played on the CPU."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.kernels.layout import CONTROL
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.sim.lockstep import advance_all, observe_all
from foxrl.sim.tapes import Tapes, Window
from foxrl.slots import Fill

EXTRA_DRAWS = 2  # a selector gets one draw for each action, and these


class Costs(NamedTuple):
    fee_ticks: float
    latency_ns: int


class Steering(NamedTuple):
    """What may change from one batch of episodes to the next."""

    key: int = 0
    exploration: float | None = None  # None plays greedily
    threshold: float = 0.0
    attenuation: float = 1.0


class Outcome(NamedTuple):
    accounts: NDArray[Any]  # [episodes] of ACCOUNT, after the close
    rewards: NDArray[np.float32]  # [episodes, horizon], in ticks, net of fees

    @classmethod
    def joined(cls, outcomes: Iterable["Outcome"]) -> "Outcome":
        accounts, rewards = zip(*outcomes, strict=True)
        return cls(np.concatenate(accounts), np.concatenate(rewards))

    @property
    def returns(self) -> NDArray[np.float64]:
        return self.rewards.sum(1, dtype=np.float64)

    @property
    def trade_rate(self) -> float:
        """The share of decisions whose order did something at the exchange."""
        return float(self.accounts["orders_acted"].sum() / self.rewards.size)


@dataclass(frozen=True)
class Environment:
    market: Market
    scaler: Scaler
    inputs: tuple[str, ...]
    orders: tuple[int, ...]
    fill: Fill
    costs: Costs
    horizon: int
    lots: int
    max_position: int
    close_penalty_ticks: int

    @cached_property
    def tapes(self) -> Tapes:
        return Tapes(self.market, self.scaler, self.horizon, self.costs.latency_ns)

    def control(self, steering: Steering, first_episode: int) -> NDArray[Any]:
        control = np.zeros(1, CONTROL)
        control["key"] = steering.key
        control["fee_ticks"] = self.costs.fee_ticks
        control["half_unit_ticks"] = 0.5 / self.market.units_a_tick
        control["first_episode"] = first_episode
        control["horizon"] = self.horizon
        control["max_position"] = self.max_position
        control["close_penalty"] = self.close_penalty_ticks * self.market.units_a_tick
        control["lots"] = max(1, round(steering.attenuation * self.lots))
        control["threshold"] = steering.threshold if self.market.has_alpha else 0
        control["exploration"] = steering.exploration or 0
        control["explore"] = steering.exploration is not None
        return control


class Episodes:
    """Episodes in lockstep: `observe` and then `send`, once for each step of the horizon."""

    def __init__(self, environment: Environment, window: Window, steering: Steering) -> None:
        self.accounts, count = window.accounts.copy(), len(window.accounts)
        shape = (count, environment.horizon)
        self.observations = np.empty((count, len(environment.inputs)), np.float32)
        self.draws = np.empty((count, len(environment.orders) + EXTRA_DRAWS), np.float32)
        self.rewards = np.empty(shape, np.float32)
        self._sent = np.empty(shape, np.int8)
        self._tape = window.tape
        self._requeue = environment.fill.requeue.ctypes
        self._control = environment.control(steering, window.first_episode)

    def observe(self) -> None:
        observe_all(self._tape, self._control, self.accounts, self._sent, self.observations, self.draws)

    def send(self, orders: NDArray[Any]) -> None:
        orders = orders.astype(np.int8, copy=False)
        advance_all(self._tape, self._requeue, self._control, self.accounts, self._sent, orders, self.rewards)

    def outcome(self) -> Outcome:
        return Outcome(self.accounts, self.rewards)
