"""One episode on a tape that grows as the records come."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.kernels.layout import ACCOUNT
from foxrl.market.events import BOOK, Events
from foxrl.market.records import NANO
from foxrl.sim.book import NEVER, ORDER_DEPTHS, Tape, limit_price
from foxrl.sim.environment import Environment, Steering
from foxrl.sim.exchange import order_terms
from foxrl.sim.journal import Journal
from foxrl.sim.lockstep import advance_all, observe_all, orders_for
from foxrl.sim.orders import AT_MARKET, LEVEL, ORDER_BITS, ORDER_MASK, Order

_Instruction = tuple[str, int, int, int | None]  # its kind, side, lots, and price in ticks
_WAIT: _Instruction = ("wait", 0, 0, None)


class Account(NamedTuple):
    """As it stands at a real exchange. Lots are positive when bought. docs/handover.md describes it."""

    position: int = 0
    lots_in_flight: int = 0
    working_lots: int = 0
    working_price: float = 0.0
    queue_ahead: float = 0.0


class PaperEpisode:
    """It opens at the last of `events`. `normals` is how much noise a step draws."""

    def __init__(
        self,
        environment: Environment,
        steering: Steering,
        number: int,
        side: int,
        events: Events,
        normals: int,
    ) -> None:
        self._environment, rows = environment, environment.horizon + 1
        self._control = environment.control(steering, number)
        self._control["threshold"] = 0  # orders come gated
        self._open_ended = self._control.copy()
        self._open_ended["horizon"] += 1  # the close meets books that have not come yet
        self._accounts, self._parent = (
            np.zeros(1, ACCOUNT),
            side * environment.executes * environment.max_position,
        )
        self._accounts["side"], self._accounts["position"] = side, -self._parent
        self._account = self._accounts.view(np.recarray)[0]
        self._sent, self._order = np.zeros((1, rows), np.int32), np.zeros((1, 1), np.int32)
        self._tape = Tape(
            events.levels[-1:].copy(),
            np.zeros((1, 3), np.int32),
            np.zeros(rows, np.int32),
            np.zeros(rows, np.int32),
            np.zeros((rows, len(environment.scaler.names)), np.float32),
            np.zeros(rows, np.float32),
            np.full((rows, 2, ORDER_DEPTHS), NEVER, np.int8),
            events.event_ns[-1:].copy(),
        )
        self._books = self._events = 1
        self._noise = np.empty((1, environment.actions + normals if normals else 0), np.float32)
        self.step = -1

    @property
    def position(self) -> int:
        return int(self._account.position + self._parent)

    @property
    def noise(self) -> NDArray[np.float32]:
        return self._noise[0, self._environment.actions :]

    def extend(self, events: Events) -> None:
        tape, shifted = self._tape, events.events.copy()
        shifted[:, BOOK] += self._books
        self._tape = tape._replace(
            levels=_appended(tape.levels, self._books, events.levels),
            events=_appended(tape.events, self._events, shifted),
            event_ns=_appended(tape.event_ns, self._events, events.event_ns),
        )
        self._books, self._events = self._books + len(events.levels), self._events + len(shifted)

    def observe(self, account: Account | None) -> NDArray[np.float32]:
        """Moves on to the latest event, and gives the inputs that follow the market's."""
        if account is not None:
            self._check(account)
        self.step += 1
        self._tape.row_event[self.step] = self._events - 1
        if account is not None:
            self._take(account)
        elif self.step:
            self._advance()
        observations = np.empty((1, len(self._environment.inputs)), np.float32)
        state = self._control, self._accounts, self._sent
        observe_all(self._tape, *state, observations, np.empty((1, 0), np.float32), self._noise)
        in_flight = observations[0, self._environment.inputs.index("lots_in_flight")]
        self._in_flight = round(in_flight * self._environment.max_position * int(self._account.side))
        return observations[0, len(self._environment.scaler.names) :]

    def send_point(self, point: NDArray[np.float32]) -> _Instruction:
        orders_for(self._control, self._accounts, self._sent, np.array([point]), self._order)
        return self.send(int(self._order[0, 0]))

    def send(self, order: int) -> _Instruction:
        """What `submit` of sim/exchange.py will make of it, if the orders in flight fill."""
        self._order[0, 0], account = order, self._account
        position, level = int(account.position) + self._in_flight, LEVEL[order & ORDER_MASK]
        side, lots = map(int, order_terms(self._control[0], position, order))
        if order == Order.WAIT:
            return _WAIT
        if not lots:
            return "cancel", 0, 0, None
        if abs(position + side * lots) > self._environment.max_position:
            return _WAIT
        if level == AT_MARKET:
            return "market", side, lots, None
        return "limit", side, lots, int(limit_price(self._tape, self._books - 1, side, level))

    def close(self) -> _Instruction:
        position = int(self._account.position) + self._in_flight
        return "close", -int(np.sign(position)), abs(position), None

    def _advance(self) -> None:
        tape, latency_ns, sent = (
            self._tape,
            self._environment.costs.latency_ns,
            slice(self._account.arrived, self.step),
        )
        times, seen = tape.event_ns[: self._events], tape.row_event[sent]
        # An order whose arrival is still to come gets the latest event, and so waits for the next row.
        tape.row_arrival[sent] = (
            np.searchsorted(times, times[seen] + latency_ns, "right") - 1 if latency_ns else seen
        )
        exchange = Journal.of(0), tape, self._environment.fill.requeue.ctypes
        rewards = np.empty(self._sent.shape, np.float32)
        advance_all(*exchange, self._open_ended, self._accounts, self._sent, self._order, rewards)

    def _check(self, given: Account) -> None:
        limit, lots = (
            self._environment.max_position,
            (given.position, given.lots_in_flight, given.working_lots),
        )
        ends = sorted((0, self._parent)) if self._parent else (-limit, limit)
        if not np.isfinite(given).all() or any(own != int(own) for own in lots) or given.queue_ahead < 0:
            raise FoxrlError(f"{given} is not possible. Lots are whole, and the queue is not negative.")
        if not ends[0] <= given.position <= ends[1]:
            raise FoxrlError(
                f"This policy knows positions from {ends[0]} to {ends[1]}, and not {given.position}."
            )

    def _take(self, given: Account) -> None:
        account, flying = self._account, int(given.lots_in_flight) * (self.step > 0)
        account.step, account.event, account.position = (
            self.step,
            self._events - 1,
            given.position - self._parent,
        )
        account.working_side, account.working_lots = np.sign(given.working_lots), abs(given.working_lots)
        account.working_price = round(given.working_price * NANO / self._environment.market.feed.tick_nano)
        account.ahead = account.level_size = given.queue_ahead * bool(given.working_lots)
        account.travelling = bool(flying)
        account.arrived = self.step - account.travelling
        if flying:
            self._sent[0, self.step - 1] = abs(flying) << ORDER_BITS | (
                Order.BUY if flying > 0 else Order.SELL
            )


def _appended(array: NDArray[Any], used: int, more: NDArray[Any]) -> NDArray[Any]:
    if used + len(more) > len(array):
        array = np.concatenate(
            [array[:used], np.empty((used + 2 * len(more), *array.shape[1:]), array.dtype)]
        )
    array[used : used + len(more)] = more
    return array
