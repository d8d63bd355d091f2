"""A market with the terms of trading on it, and batches of episodes played on the CPU."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.kernels.cpu.calls import bound
from foxrl.kernels.layout import CONTROL
from foxrl.market.rows import Market
from foxrl.market.scaler import NEUTRAL, Scaler
from foxrl.sim import adapter
from foxrl.sim.episode import MOST_MIRRORED
from foxrl.sim.journal import Journal
from foxrl.sim.lockstep import advance_all, observe_all, orders_for, points_for
from foxrl.sim.orders import any_limit_order
from foxrl.sim.tapes import Tapes, Window
from foxrl.slots import DrawnFill, Fill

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
    rewards: NDArray[np.float32]  # [episodes, horizon], in the task's unit, net of fees
    sent: NDArray[Any]  # [episodes, horizon]: the orders, after the gate

    @classmethod
    def joined(cls, outcomes: Iterable["Outcome"]) -> "Outcome":
        return cls._make(map(np.concatenate, zip(*outcomes, strict=True)))

    @property
    def lengths(self) -> NDArray[Any]:
        return self.accounts["length"]

    @property
    def cut_short(self) -> NDArray[np.bool_]:
        """The close is a true end."""
        return np.zeros(len(self.accounts), bool)

    @property
    def returns(self) -> NDArray[np.float64]:
        return self.rewards.sum(1, dtype=np.float64)

    @property
    def trade_rate(self) -> float:
        """The share of decisions whose order did something at the exchange."""
        return float(self.accounts["orders_acted"].sum() / self.lengths.sum())


@dataclass(frozen=True)
class Environment:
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
    executes: bool = False  # a parent order of `max_position` lots
    continuous: bool = (
        False  # a network's actions are points for the adapter; `orders` are then the rules' alone
    )

    @cached_property
    def tapes(self) -> Tapes:
        ages = partial(self.fill.fill_ages, self.market) if isinstance(self.fill, DrawnFill) else None
        parent_lots = self.executes * self.max_position
        return Tapes(self.market, self.scaler, self.horizon, self.costs.latency_ns, parent_lots, ages)

    @property
    def actions(self) -> int:
        """How many there are, or how many numbers one has."""
        return adapter.WIDTH if self.continuous else len(self.orders)

    @property
    def lots_a_result(self) -> int:
        """The result of a parent order is for each of its lots."""
        return self.max_position if self.executes else 1

    @property
    def can_rest(self) -> bool:
        """Whether limit orders mean anything here."""
        return self.market.has_queues or isinstance(self.fill, DrawnFill)

    def lots_an_order(self, attenuation: float) -> int:
        return self.lots if self.executes else max(1, round(attenuation * self.lots))

    def episodes_from(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The starts that judge these rows. A parent order is both bought and sold from each."""
        return rows.repeat(2) if self.executes else rows

    def control(self, steering: Steering, first_episode: int) -> NDArray[Any]:
        control = self._terms.copy()
        control["key"] = steering.key
        control["first_episode"] = first_episode
        control["lots"] = self.lots_an_order(steering.attenuation)
        control["threshold"] = steering.threshold if self.market.has_alpha else 0
        control["exploration"] = steering.exploration or 0
        control["explore"] = steering.exploration is not None
        return control

    @cached_property
    def _terms(self) -> NDArray[Any]:
        control, market = np.zeros(1, CONTROL), self.market
        control["fee_ticks"] = self.costs.fee_ticks / self.lots_a_result
        control["half_unit_ticks"] = 0.5 / market.units_a_tick / self.lots_a_result
        control["horizon"] = self.horizon
        control["max_position"] = self.max_position
        control["units_a_tick"] = market.units_a_tick
        control["close_penalty"] = self.close_penalty_ticks * market.units_a_tick
        control["executes"] = self.executes
        control["continuous"] = self.continuous
        control["rests"] = any_limit_order(self.orders)
        last_names = self.scaler.names[::-1][:MOST_MIRRORED]
        control["mirrored"] = sum(1 << bit for bit, name in enumerate(last_names) if name in NEUTRAL)
        control["queue_setting"] = self.fill.queue_setting
        control["drawn_lots"] = self.fill.drawn_lots if isinstance(self.fill, DrawnFill) else 0
        return control


class Episodes:
    """Episodes in lockstep: `observe`, and then `send` or `act`, once for each step of the horizon.

    `observe` also draws uniform `draws`, and `normals` numbers of `noise`.
    """

    def __init__(
        self,
        environment: Environment,
        window: Window,
        steering: Steering,
        journal_entries: int = 0,
        normals: int = 0,
    ) -> None:
        self._environment, self._tape = environment, window.tape
        self.accounts, count = window.accounts.copy(), len(window.accounts)
        shape = (count, environment.horizon)
        self.observations = np.empty((count, len(environment.inputs)), np.float32)
        self.draws = np.empty((count, len(environment.orders) + EXTRA_DRAWS), np.float32)
        self.noise = np.empty((count, normals), np.float32)
        self.rewards = np.empty(shape, np.float32)
        self.journal = Journal.of(journal_entries)
        self._sent = np.empty(shape, np.int32)
        state = self._state = environment.control(steering, window.first_episode), self.accounts, self._sent
        self._exchange = self.journal, window.tape, environment.fill.requeue.ctypes, *state
        self._orders = np.empty((count, 1), np.int32)
        self.observe = bound(observe_all, window.tape, *state, self.observations, self.draws, self.noise)
        self._advance = bound(advance_all, *self._exchange, self._orders, self.rewards)

    def send(self, orders: NDArray[Any]) -> None:
        self._orders[:, 0] = orders
        self._advance()

    def act(self, actions: NDArray[Any]) -> None:
        """A network's actions: points of the box, or places in the table."""
        if not self._environment.continuous:
            return self.send(np.take(self._environment.orders, actions))
        orders_for(*self._state, np.ascontiguousarray(actions, np.float32), self._orders)
        self._advance()

    def points_for(self, orders: NDArray[Any], steering: Steering) -> NDArray[np.float32]:
        """Points that send what these orders would under `steering`. Two draws place each in its cell."""
        control, places = self._environment.control(steering, 0), self.draws[:, -adapter.WIDTH :].copy()
        points = np.empty_like(places)
        points_for(self._tape, control, *self._state[1:], orders.astype(np.int32), places, points)
        return points

    def send_all(self, orders: NDArray[Any]) -> None:
        """[episodes, horizon], one episode after another."""
        advance_all(*self._exchange, np.ascontiguousarray(orders, np.int32), self.rewards)

    def outcome(self) -> Outcome:
        return Outcome(self.accounts, self.rewards, self._sent)
