"""The simulator's episodes, one after another, on a live stream's tape."""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foxrl.config.durations import MOST_STEPS
from foxrl.deploy.decisions import Order
from foxrl.market.records import DEPTH, NANO
from foxrl.market.tape import Moment, Tape
from foxrl.native.structs import Outbox, bytes_of, struct_of
from foxrl.sim.commands import KINDS, Send
from foxrl.sim.config import POINT_WIDTH, RolloutParams, SimConfig
from foxrl.sim.core.library import DECLARED
from foxrl.sim.journal import ENTRY, Journal, Kind
from foxrl.sim.latency import due_ns, due_times_ns
from foxrl.sim.market_data import ACCOUNT, PARENT, ROW, MarketData, Window, no_drawn_fills
from foxrl.sim.simulator import VectorSimulator

ANY_PRICE = DECLARED.constant("ANY_PRICE")
_INSTRUCTION, _NEXT_ROW, _REAL_ACCOUNT = map(DECLARED.struct, ("Instruction", "NextRow", "RealAccount"))
_INSTRUCTIONS, _PARENT = struct_of(_INSTRUCTION), struct_of(PARENT)
_WORDS = {number: kind.replace("keep", "wait") for kind, number in KINDS.items()}
_ENTRIES_AN_ORDER = 2 * DEPTH + 4  # of the journal, if it sweeps the book
_WITHOUT_LOTS = {number: Order(word) for number, word in _WORDS.items()}


class RealAccount(NamedTuple):
    """Of sim/core/live.h, but a parent order's position starts from 0."""

    position: int
    lots_in_flight: int
    orders: list[tuple[int, int, int]]  # for each of MOST_LEGS: lots, ticks and joins_ns


def bounds_of_parent(lots: int) -> tuple[int, int]:
    """Of the position, which runs from 0 to the parent's lots. Those are positive to buy."""
    return min(lots, 0), max(lots, 0)


class LiveEpisode:
    """A step draws so many `normals`, and reads the market's inputs from `scaled`.

    Calls are bound and views are made beforehand, since a decision waits.
    """

    SAVED = (
        *(("most_steps", Annotated[int, Field(ge=1, le=MOST_STEPS)]), ("_simulator", VectorSimulator)),
        *(("_rows", np.ndarray), ("_parent", np.ndarray), ("_action", np.ndarray)),
        *(("parent_lots", int), ("number", int), ("key", int), ("step", int), ("steps", int)),
    )

    def __init__(
        self,
        sim_config: SimConfig,
        rollout_params: RolloutParams,
        tape: Tape,
        scaled: NDArray[np.float64],
        normals: int,
    ) -> None:
        self._sim_config, self._rollout_params, self._tape = sim_config, rollout_params, tape
        self._scaled, self._normals, self._legs = scaled, normals, sim_config.shape.legs
        self._features, self._tick_nano = len(sim_config.scaler.names), sim_config.market.feed.tick_nano
        self._ticks = sim_config.market.instrument.ticks
        self._tick_table = int(self._ticks.tables_on(np.zeros(1, np.int64))[0])
        self._next, self._real = Outbox(_NEXT_ROW), Outbox(_REAL_ACCOUNT)
        self._parent, self._point = np.zeros(1, PARENT), np.zeros(POINT_WIDTH, np.float32)
        self._action, self._instructions = (
            np.zeros(self._legs, np.int64),
            np.zeros(self._legs, _INSTRUCTION),
        )
        self._parent_bytes, self._action_bytes, self._instruction_bytes = map(
            bytes_of, (self._parent, self._action, self._instructions)
        )
        self._commands: dict[int | None, bytes] = dict(enumerate(map(bytes, sim_config.commands)))
        self._commands[None] = bytes(np.full_like(self._action, Send.CANCEL))
        self.parent_lots = 0  # positive to buy
        self._exact: VectorSimulator | None = None
        self.most_steps = sim_config.horizon
        self.number, self.step, self.steps = -1, -1, 0

    @property
    def most_steps(self) -> int:
        return len(self._rows[0]) - 1

    @most_steps.setter
    def most_steps(self, steps: int) -> None:
        """Only between episodes."""
        rows, sim_config = steps + 1, self._sim_config
        self._rows = (
            np.zeros(rows, ROW),
            np.zeros((rows, self._features), np.float32),
            *np.zeros((2, rows), np.int64),
        )
        self._fill_ages = no_drawn_fills(rows)
        window = Window(self._market_data(), np.zeros(1, ACCOUNT))
        simulator = self._simulator = VectorSimulator(
            replace(sim_config, horizon=steps), window, self._rollout_params, normals=self._normals
        )
        simulator.params[:] = sim_config.params(self._rollout_params, 0)  # with the horizon of training
        simulator.params["stays_open"] = True
        self.observation, self.draws = simulator.observations[0].data, simulator.noise
        self._number, self._key = (simulator.params[name].data for name in ("first_episode", "key"))
        self._event, self._arrived = (simulator.accounts[name].item for name in ("event", "arrived"))
        self._entries = 0
        self._position = simulator.accounts["position"].item
        self._worst_price = simulator.accounts["parent"]["worst_price"].item
        move = "move_to_row", self._next.record, self._scaled, self._parent, self._action
        self._play_to_row, self._adopt_at_row = (
            simulator.bind(*move, real) for real in (0, self._real.record)
        )
        self._preview = simulator.bind("preview_action", self._action, self._instructions)
        self._adapt = simulator.bind("commands_for", self._point, self._action)
        self._to_arrive, self._lots_allowed = map(simulator.bind, ("lots_to_arrive", "lots_allowed_now"))
        self._own_lots = np.zeros(1, np.int64)
        self._allowed_in_all = simulator.bind("lots_allowed_in_all", self._own_lots)

    @property
    def _rows(self) -> tuple[NDArray[Any], ...]:
        return self._row_arrays

    @_rows.setter
    def _rows(self, arrays: tuple[NDArray[Any], ...]) -> None:
        self._row_arrays, self._due_ns = arrays, due_times_ns(self._sim_config.costs, arrays[2])

    @property
    def due_ns(self) -> int:
        """When the last decision's orders arrive."""
        return int(self._due_ns[self.step])

    @property
    def number(self) -> int:
        return self._number[0]

    @number.setter
    def number(self, number: int) -> None:
        self._number[0] = number

    @property
    def key(self) -> int:
        """Of its random draws."""
        return self._key[0]

    @key.setter
    def key(self, key: int) -> None:
        self._key[0] = key

    @property
    def first_mid(self) -> float:
        return (int(self._rows[0]["bid"][0]) + int(self._rows[0]["ask"][0])) / 2

    @property
    def position(self) -> int:
        return self._position() + self.parent_lots

    @property
    def limit_price(self) -> float | None:
        """A parent's."""
        return self._order("close", 0, 1, self._worst_price()).price

    @property
    def bounds(self) -> tuple[int, int]:
        """Of the position."""
        limit, parent = self._sim_config.mandate.max_position, self.parent_lots
        return bounds_of_parent(parent) if parent else (-limit, limit)

    def open(self, moment: Moment, steps: int, side: int, lots: int, worst_price: int) -> None:
        """At the last row that the tape described. Without a parent order there are no `lots`."""
        number = self.number + 1
        if steps > self.most_steps:
            self.most_steps = steps
        self._tape.forget_before(moment.event)
        _PARENT.pack_into(self._parent_bytes, 0, side, lots, steps, 0, worst_price)
        self.parent_lots = side * lots
        self.number, self.step, self.steps = number, -1, steps

    def observe(
        self, moment: Moment, confidence: float, account: RealAccount | None, has_exact_queues: bool
    ) -> None:
        """Moves on to the moment, and writes `observation`."""
        simulator, first = self._simulator, self._tape.first_event
        self._make_room(moment.events - first if account is None else 0)
        if has_exact_queues and self._exact is not simulator:
            simulator.use_exact_queues()
            self._exact = simulator
        self.step += 1
        events = moment.event - first, moment.events - first
        self._next.put(
            self.step,
            moment.time_ns,
            due_ns(self._sim_config.costs, moment.time_ns),
            *events,
            self._tick_table,
            confidence,
        )
        if account is None:
            self._play_to_row()
        else:
            position, lots_in_flight, orders = account
            self._real.put(position - self.parent_lots, lots_in_flight, *sum(orders, ()))
            self._adopt_at_row()
        simulator.observe()
        simulator.raise_any_error()

    def send(self, action: int | tuple[float, ...] | None) -> tuple[Order, ...]:
        """What the exchange will make of it in each leg, after the orders in flight. None cancels all."""
        if isinstance(action, tuple):
            self._point[:] = action
            self._adapt()
        else:
            self._action_bytes[:] = self._commands[action]
        self._preview()
        orders = [
            self._order(_WORDS[kind], side, lots, ticks) if lots else _WITHOUT_LOTS[kind]
            for kind, side, lots, ticks in _INSTRUCTIONS.iter_unpack(self._instruction_bytes)
        ]
        return tuple(orders)

    def close(self) -> tuple[Order, ...]:
        position = self._position() + self._to_arrive()
        side, lots = (position < 0) - (position > 0), min(abs(position), self._lots_allowed())
        close = self._order("close", side * bool(lots), lots, self._worst_price())
        return close, *[_WITHOUT_LOTS[KINDS["cancel"]]] * (self._legs - 1)

    def close_on_paper(self, events: int) -> None:
        """Plays the last `close`. So many `events` have come by now."""
        events -= self._tape.first_event
        self._make_room(events)
        self._simulator.call("close_on_paper", events)
        entries = self._simulator.journal.written
        unfilled = entries[entries["kind"] == Kind.UNFILLED]
        self._simulator.accounts["position"] -= (unfilled["side"] * unfilled["lots"]).sum()

    def take_entries(self) -> memoryview:
        """Those of the simulator's journal, since the last call."""
        count, self._used[0] = self._used[0], 0
        return self._journal[: count * ENTRY.itemsize]

    def lots_allowed_in_all(self, own_lots: int) -> int:
        """Under the parent's cap, if so many lots of the volume are ours."""
        self._own_lots[0] = own_lots
        return self._allowed_in_all()

    def fits_the_tape(self) -> bool:
        """Whether a restored episode keeps the library within its arrays."""
        account, rows = self._simulator.accounts[0], self._rows[0][: self.step + 1]
        events, books = self._tape.sizes
        return bool(
            0
            == account["start"]
            <= account["arrived"]
            <= account["step"]
            == self.step
            <= self.steps
            <= self.most_steps
            and all(0 <= min(rows[name]) <= max(rows[name]) < events for name in ("event", "arrival"))
            and all(0 <= min(rows[name]) <= max(rows[name]) < books for name in ("book", "arrival_book"))
            and all(0 <= event < events for event in (account["event"], *account["orders"]["joined"]))
        )

    def _make_room(self, events: int) -> None:
        """In the journal, for all that can happen up to so many events. The tape may have moved too."""
        simulator = self._simulator
        orders = max(self.step - self._arrived(), 0) + 3
        needed = self._legs * (max(events - self._event(), 0) + orders * _ENTRIES_AN_ORDER)
        if needed > self._entries or simulator.market_data.events is not self._tape.arrays.events:
            self._entries = max(2 * needed, self._entries)
            simulator.journal = Journal.of(self._entries)
            self._journal, self._used = bytes_of(simulator.journal.entries), simulator.journal.used.data
            simulator.read_from(self._market_data())

    def _order(self, word: str, side: int, lots: int, ticks: int) -> Order:
        has_price = word == "limit" or (
            lots and abs(ticks) != ANY_PRICE and (self.parent_lots or word == "market")
        )
        return Order(word, side, lots, ticks * self._tick_nano / NANO if has_price else None)

    def _market_data(self) -> MarketData:
        (rows, features, row_ns, row_volume), tape = self._rows, self._tape.arrays._asdict()
        return MarketData(
            rows=rows,
            features=features,
            fill_ages=self._fill_ages,
            row_ns=row_ns,
            due_ns=self._due_ns,
            row_volume=row_volume,
            tick_bands=self._ticks.bands,
            **tape,
        )
