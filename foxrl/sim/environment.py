"""A market with the terms of trading on it, and batches of episodes played on the CPU."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.kernels.layout import ACCOUNT, CONTROL
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.sim.exchange import Tape
from foxrl.sim.lockstep import advance_all, observe_all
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

    @property
    def returns(self) -> NDArray[np.float64]:
        return self.rewards.sum(1, dtype=np.float64)

    @property
    def trade_rate(self) -> float:
        return float(self.accounts["orders_sent"].sum() / self.rewards.size)


@dataclass(frozen=True)
class Environment:
    market: Market
    scaler: Scaler
    tape: Tape
    inputs: tuple[str, ...]
    orders: tuple[int, ...]
    fill: Fill
    costs: Costs
    horizon: int
    lots: int
    max_position: int
    close_penalty_ticks: int

    def control(self, steering: Steering) -> NDArray[Any]:
        control = np.zeros(1, CONTROL)
        control["key"] = steering.key
        control["fee_ticks"] = self.costs.fee_ticks
        control["horizon"] = self.horizon
        control["max_position"] = self.max_position
        control["close_penalty_ticks"] = self.close_penalty_ticks
        control["lots"] = max(1, round(steering.attenuation * self.lots))
        control["threshold"] = steering.threshold if self.market.feed.alpha else 0
        control["exploration"] = steering.exploration or 0
        control["explore"] = steering.exploration is not None
        return control

    def open_accounts(self, starts: NDArray[Any]) -> NDArray[Any]:
        # Neither Numba nor the kernels check their indices.
        if len(starts) and not 0 <= starts.min() <= starts.max() < len(self.market) - self.horizon:
            raise ValueError("An episode would leave the market's rows")
        accounts = np.zeros(len(starts), ACCOUNT)
        accounts["start"] = starts
        accounts["event"] = self.tape.row_event[starts]
        return accounts


def make_tape(market: Market, scaler: Scaler, latency_ns: int) -> Tape:
    return Tape(
        levels=market.events.levels,
        events=market.events.events,
        row_event=market.row_event.astype(np.int32),
        row_arrival=market.arrivals(latency_ns).astype(np.int32),
        features=scaler.apply(market.features),
        confidence=market.features.alpha_confidence.astype(np.float32),
    )


class Episodes:
    """Episodes in lockstep: `observe` and then `send`, once for each step of the horizon."""

    def __init__(self, environment: Environment, starts: NDArray[Any], steering: Steering) -> None:
        shape = (len(starts), environment.horizon)
        self.accounts = environment.open_accounts(starts)
        self.observations = np.empty((len(starts), len(environment.inputs)), np.float32)
        self.draws = np.empty((len(starts), len(environment.orders) + EXTRA_DRAWS), np.float32)
        self.rewards = np.empty(shape, np.float32)
        self._sent = np.empty(shape, np.int8)
        self._tape = environment.tape
        self._requeue = environment.fill.requeue.ctypes
        self._control = environment.control(steering)

    def observe(self) -> None:
        observe_all(self._tape, self._control, self.accounts, self._sent, self.observations, self.draws)

    def send(self, orders: NDArray[Any]) -> None:
        orders = orders.astype(np.int8, copy=False)
        advance_all(self._tape, self._requeue, self._control, self.accounts, self._sent, orders, self.rewards)

    def outcome(self) -> Outcome:
        return Outcome(self.accounts, self.rewards)
