"""A market with the terms of trading on it, and batches of episodes played on the CPU."""

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.market.rows import Market
from foxrl.market.scaler import NEUTRAL, Scaler
from foxrl.sim.core.library import DECLARED, address, bind, call
from foxrl.sim.inputs import input_layout
from foxrl.sim.journal import Journal
from foxrl.sim.market_data import Tape, Tapes, Window
from foxrl.sim.orders import ORDER_MASK, any_limit_order
from foxrl.slots import DrawnFill, Fill

EXTRA_DRAWS = 2  # a selector gets one draw for each action, and these
CONTROL, _HOST_BATCH = map(DECLARED.struct, ("Control", "HostBatch"))
POINT_WIDTH, _MOST_MIRRORED = map(DECLARED.constant, ("POINT_WIDTH", "MOST_MIRRORED"))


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
        return Tapes(self.market, self.scaler, self._terms, self.costs.latency_ns, ages)

    @property
    def actions(self) -> int:
        """How many there are, or how many numbers one has."""
        return POINT_WIDTH if self.continuous else len(self.orders)

    @property
    def lots_a_result(self) -> int:
        """The result of a parent order is for each of its lots."""
        return self.max_position if self.executes else 1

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
        return call("lots_an_order", self._terms, float(attenuation))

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
        control["lots"] = self.lots
        control["max_position"] = self.max_position
        control["units_a_tick"] = market.units_a_tick
        control["close_penalty"] = self.close_penalty_ticks * market.units_a_tick
        control["executes"] = self.executes
        control["rests"] = any_limit_order(self.orders)
        last_names = self.scaler.names[::-1][:_MOST_MIRRORED]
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
        self._environment, count = environment, len(window.accounts)
        shape = (count, environment.horizon)
        self.control = environment.control(steering, window.first_episode)
        self.accounts = window.accounts.copy()
        self.observations = np.empty((count, len(environment.inputs)), np.float32)
        self.draws = np.empty((count, len(environment.orders) + EXTRA_DRAWS), np.float32)
        self.noise = np.empty((count, normals), np.float32)
        self.rewards = np.empty(shape, np.float32)
        self.journal = Journal.of(journal_entries)
        self._sent = np.empty(shape, np.int32)
        self._orders = np.empty(count, np.int32)

        batch = self._batch = np.zeros(1, _HOST_BATCH)
        batch["control"], batch["accounts"] = address(self.control), address(self.accounts)
        batch["sent"], batch["rewards"] = address(self._sent), address(self.rewards)
        batch["layout"], batch["episodes"] = environment.input_layout, count
        batch["requeue"] = ctypes.cast(getattr(environment.fill, "requeue", 0), ctypes.c_void_p).value or 0
        self.read_from(window.tape)
        outputs = (self.observations, self.draws, self.noise)
        self.observe = bind(
            "observe_all", batch, *(part for table in outputs for part in (table, table.shape[1]))
        )
        self._advance = bind("advance_all", batch, self._orders, 1)

    def read_from(self, tape: Tape) -> None:
        """A live tape moves in memory as it grows."""
        self.tape, entries = tape, self.journal.entries
        *arrays, event_ns = map(address, tape)
        self._batch["tape"] = tuple(arrays)
        self._batch["journal"] = event_ns, address(entries), len(entries), address(self.journal.used)

    def call(self, name: str, *arguments: Any) -> int:
        """A function of core/host.cpp that takes the batch first."""
        return call(name, self._batch, *arguments)

    def send(self, orders: NDArray[Any] | int) -> None:
        self._orders[:] = orders
        _require_steps_left(self._advance())

    def send_all(self, orders: NDArray[Any]) -> None:
        """[episodes, horizon], one episode after another."""
        table = np.ascontiguousarray(orders, np.int32).reshape(self._sent.shape)
        _require_steps_left(self.call("advance_all", table, table.shape[1]))

    def act(self, actions: NDArray[Any]) -> None:
        """A network's actions: points of the box, or places in the table."""
        environment = self._environment
        self.send(
            self.orders_for(actions) if environment.continuous else np.take(environment.orders, actions)
        )

    def orders_for(self, points: NDArray[Any]) -> NDArray[np.int32]:
        """Once a step, since the adapter carries parts of a lot forward."""
        orders = np.empty_like(self._orders)
        self.call(
            "orders_for", np.ascontiguousarray(points, np.float32).reshape(len(orders), POINT_WIDTH), orders
        )
        return orders

    def points_for(self, orders: NDArray[Any], steering: Steering) -> NDArray[np.float32]:
        """Points that send what these orders would under `steering`. Two draws place each in its cell."""
        control, places = self._environment.control(steering, 0), self.draws[:, -POINT_WIDTH:].copy()
        points = np.empty_like(places)
        self.call("points_for", control, np.full(len(places), orders, np.int32), places, points)
        return points

    def outcome(self) -> Outcome:
        return Outcome(self.accounts, self.rewards, self._sent)


def _require_steps_left(has_advanced: int) -> None:
    if not has_advanced:
        raise ValueError("An episode would go beyond its horizon")
