"""One episode on market data that grows as the records come."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.deploy.decisions import Account, Order
from foxrl.errors import FoxrlError
from foxrl.market.events import BOOK, MAX_TICKS, REMOVALS_END, TRADE_LOTS, Events
from foxrl.market.records import NANO
from foxrl.sim.commands import KINDS, MOST_LOTS
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.core.library import DECLARED
from foxrl.sim.market_data import (
    ROW,
    MarketData,
    Window,
    arrivals,
    first_row_after,
    no_drawn_fills,
    open_accounts,
    rows_at,
    volume_so_far,
)
from foxrl.sim.simulator import VectorSimulator

_INSTRUCTION, _REAL_ACCOUNT = map(DECLARED.struct, ("Instruction", "RealAccount"))
_WORDS = {number: kind.replace("keep", "wait") for kind, number in KINDS.items()}


class PaperEpisode:
    """`events` begin with the book of its first row. `normals` is how much noise a step draws."""

    def __init__(
        self,
        sim_config: SimConfig,
        rollout_params: RolloutParams,
        number: int,
        parent: NDArray[Any],
        events: Events,
        normals: int,
    ) -> None:
        self._sim_config, rows = sim_config, sim_config.horizon + 1
        market_data = MarketData(
            levels=events.levels.copy(),
            events=events.events.copy(),
            rows=np.zeros(rows, ROW),
            features=np.zeros((rows, len(sim_config.scaler.names)), np.float32),
            fill_ages=no_drawn_fills(rows),
            event_ns=events.event_ns.copy(),
            row_ns=np.zeros(rows, np.int64),
            row_volume=np.zeros(rows, np.int64),
            removals=events.removals.copy(),
            queue_news=events.queue_news.copy(),
        )
        self._books, self._events, self._last_book_event = 1, len(events.events), 0
        self._removals = len(events.removals)
        first_row = rows_at(market_data, *np.zeros((2, 1), int))
        opened = open_accounts(sim_config.params(rollout_params, 0), np.arange(1), first_row, parent)
        draws = sim_config.actions + normals if normals else 0
        self._simulator = VectorSimulator(
            sim_config, Window(market_data, opened, number), rollout_params, normals=draws
        )
        self._simulator.params["stays_open"] = True
        self._account, self._parent = self._simulator.accounts[0], -int(opened["position"][0])
        self._action = np.zeros((1, sim_config.shape.slots), np.int64)
        self.step, self.steps = -1, int(sim_config.steps_of(opened)[0])

    @property
    def position(self) -> int:
        return int(self._account["position"]) + self._parent

    @property
    def noise(self) -> NDArray[np.float32]:
        return self._simulator.noise[0, self._sim_config.actions :]

    def extend(self, events: Events) -> None:
        market_data, shifted = self._simulator.market_data, events.events.copy()
        shifted[:, BOOK] += self._books
        news = events.queue_news.copy()
        news[:, REMOVALS_END] += self._removals
        longer = market_data._replace(
            removals=_appended(market_data.removals, self._removals, events.removals),
            queue_news=_appended(market_data.queue_news, self._events * bool(len(news)), news),
            levels=_appended(market_data.levels, self._books, events.levels),
            events=_appended(market_data.events, self._events, shifted),
            event_ns=_appended(market_data.event_ns, self._events, events.event_ns),
        )
        self._simulator.read_from(longer)
        self._removals += len(events.removals)
        if len(events.levels):
            self._last_book_event = self._events + int(np.flatnonzero(shifted[:, TRADE_LOTS] == 0)[-1])
        self._books, self._events = self._books + len(events.levels), self._events + len(shifted)

    def observe(self, time_ns: int, confidence: float, account: Account | None) -> NDArray[np.float32]:
        """Moves on to a row at the latest book, and gives the inputs that follow the market's."""
        real = None if account is None else self._checked(account)
        self.step += 1
        self._add_row(time_ns, confidence)
        if real is not None:
            self._simulator.call("adopt_account", real, self.step)
        elif self.step:
            self._simulator.send(self._action)
        self._simulator.observe()
        return self._simulator.observations[0, len(self._sim_config.scaler.names) :]

    def send_point(self, point: NDArray[np.float32]) -> tuple[Order, ...]:
        return self.send(self._simulator.commands_for(point)[0])

    def send(self, commands: NDArray[np.int64]) -> tuple[Order, ...]:
        """What the exchange will make of each slot's, after those in flight. It is played at the next row."""
        self._action[0], instructions = commands, np.zeros(len(commands), _INSTRUCTION)
        self._simulator.call("preview_action", self._action, instructions)
        return tuple(self._order(_WORDS[kind], *terms) for kind, *terms in instructions.tolist())

    def close(self) -> tuple[Order, ...]:
        position = int(self._account["position"]) + self._simulator.call("lots_to_arrive")
        lots = min(abs(position), self._simulator.call("lots_allowed_now"))
        side, worst_price = -int(np.sign(position * lots)), int(self._account["parent"]["worst_price"])
        others = [Order("cancel")] * (self._sim_config.shape.slots - 1)
        return self._order("close", side, lots, worst_price), *others

    def _order(self, word: str, side: int, lots: int, ticks: int) -> Order:
        has_price = word == "limit" or (lots and self._sim_config.mandate.limit_ticks < np.inf)
        price = ticks * self._sim_config.market.feed.tick_nano / NANO
        return Order(word, side, lots, price if has_price else None)

    def _add_row(self, time_ns: int, confidence: float) -> None:
        """It also says again when the orders in flight arrive, as far as that is known by now."""
        market_data, unsettled = self._simulator.market_data, slice(self._account["arrived"], self.step + 1)
        market_data.row_ns[self.step] = time_ns
        if self.step:
            news = market_data.events[market_data.rows["event"][self.step - 1] : self._last_book_event + 1]
            market_data.row_volume[self.step] = market_data.row_volume[self.step - 1] + volume_so_far(
                news, -1
            )
        market_data.rows[["event", "confidence"]][self.step] = self._last_book_event, confidence
        earlier, row_ns = market_data.rows[unsettled], market_data.row_ns[unsettled]
        seen, due_ns = earlier["event"], row_ns + self._sim_config.costs.latency_ns
        arrival = arrivals(market_data.event_ns[: self._events], seen, due_ns)
        rows = rows_at(market_data, seen, arrival)
        rows["rows_in_flight"] = first_row_after(seen, row_ns, arrival, due_ns) - np.arange(len(rows)) - 1
        rows["confidence"] = earlier["confidence"]
        market_data.rows[unsettled] = rows

    def _checked(self, given: Account) -> NDArray[Any]:
        limit, slots = self._sim_config.mandate.max_position, self._sim_config.shape.slots
        if any(np.shape(part) != (slots,) and (np.ndim(part) or (part and slots > 1)) for part in given[2:]):
            raise FoxrlError(
                f"{given} is not possible. This policy has {slots} slots for orders, so give {slots} of "
                "working_lots, of working_price and of queue_ahead."
            )
        working, prices, queues = (np.broadcast_to(part, slots).astype(float) for part in given[2:])
        lots = np.array([given.position, given.lots_in_flight, *working])
        if not np.isfinite([*lots, *prices, *queues]).all() or (lots % 1).any() or queues.min() < 0:
            raise FoxrlError(f"{given} is not possible. Lots are whole, and the queue is not negative.")
        ends = sorted((0, self._parent)) if self._parent else (-limit, limit)
        if not ends[0] <= given.position <= ends[1]:
            raise FoxrlError(
                f"This policy knows positions from {ends[0]} to {ends[1]}, and not {given.position}."
            )
        ticks = (prices * NANO / self._sim_config.market.feed.tick_nano).round()
        if np.abs(lots).max() > MOST_LOTS or np.abs(ticks).max() >= MAX_TICKS:
            raise FoxrlError(f"{given} is beyond the limits of {MOST_LOTS:,} lots and {MAX_TICKS:,} ticks.")
        real = np.zeros(1, _REAL_ACCOUNT)
        real["position"], real["lots_in_flight"] = given.position - self._parent, given.lots_in_flight
        for field, values in {"working_lots": working, "working_price": ticks, "queue_ahead": queues}.items():
            real[field][0, :slots] = values
        return real


def _appended(array: NDArray[Any], used: int, more: NDArray[Any]) -> NDArray[Any]:
    if used + len(more) > len(array):
        array = np.concatenate(
            [array[:used], np.empty((used + 2 * len(more), *array.shape[1:]), array.dtype)], dtype=array.dtype
        )
    array[used : used + len(more)] = more
    return array
