"""Batches of episodes, played on the CPU."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.native.library import address, address_of_function
from foxrl.native.structs import concatenated, copy_of
from foxrl.sim.commands import Send
from foxrl.sim.config import POINT_WIDTH, RolloutParams, SimConfig
from foxrl.sim.core.library import DECLARED, SIMULATOR, bind
from foxrl.sim.journal import Journal
from foxrl.sim.market_data import ACCOUNT, MarketData, Window

EXTRA_DRAWS = 2  # a selector gets one draw for each action, and these
LEDGER_LINE, _HOST_BATCH = map(DECLARED.struct, ("LedgerLine", "HostBatch"))
SWEEP_BYTES = 2 * DECLARED.constant("MOST_SWEEPS") * DECLARED.constant("SWEEP_BYTES")  # an episode


def money_checksums(bits: Any, weights: Any) -> Any:
    """For each episode, of arrays or tensors. Integers add up exactly, in any order."""
    return (bits * weights).sum(-1)


def checksums_of(ledger: NDArray[Any]) -> NDArray[np.int64]:
    bits = (ledger["money"] + np.float32(0)).view(np.int32)  # adding makes one zero of both
    return np.asarray(money_checksums(bits, np.arange(1, ledger.shape[1] + 1)))


class Outcome(NamedTuple):
    accounts: NDArray[Any]  # [episodes] of ACCOUNT, after the close
    ledger: NDArray[Any]  # [episodes, horizon] of LEDGER_LINE
    sent: NDArray[Any]  # [episodes, horizon, legs]: the commands, after the gate
    rewards: NDArray[np.float32]  # [episodes, horizon]: what a learner gets

    @classmethod
    def joined(cls, outcomes: Iterable["Outcome"]) -> "Outcome":
        first, *others = outcomes
        return cls._make(map(concatenated, zip(first, *others, strict=True))) if others else first

    @property
    def money(self) -> NDArray[np.float32]:
        """[episodes, horizon], in the task's unit. A verdict reads this."""
        return self.ledger["money"]

    @property
    def checksums(self) -> NDArray[np.int64]:
        return checksums_of(self.ledger)

    @property
    def results(self) -> NDArray[np.float64]:
        return self.money.sum(1, dtype=np.float64)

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


class Effect(NamedTuple):
    """Of one step, for each episode."""

    line: NDArray[Any]  # of the ledger
    orders: NDArray[Any]  # [episodes, MOST_LEGS]: those that work after it


class VectorSimulator:
    """Episodes in lockstep: `observe`, and then `send` or `act`, once for each step of the horizon.

    `observe` also draws uniform `draws`, and `normals` numbers of `noise`. `draw` gives only the first draws.
    """

    SAVED = (("accounts", np.ndarray), ("_sent", np.ndarray), ("_sweeps", np.ndarray))

    def __init__(
        self,
        sim_config: SimConfig,
        window: Window,
        rollout_params: RolloutParams,
        journal_entries: int = 0,
        normals: int = 0,
    ) -> None:
        self._sim_config, count = sim_config, len(window.accounts)
        steps, legs = (count, sim_config.horizon), sim_config.shape.legs
        self.params = sim_config.params(rollout_params, window.first_episode)
        self.accounts = copy_of(window.accounts)
        self.observations = np.empty((count, len(sim_config.inputs)), np.float32)
        self.draws = np.empty((count, len(sim_config.orders) + EXTRA_DRAWS), np.float32)
        self.noise = np.empty((count, normals), np.float32)
        self.ledger = np.zeros(steps, LEDGER_LINE)
        self.journal = Journal.of(journal_entries)
        self._sent = np.zeros((*steps, legs), np.int64)
        self._commands = np.empty((count, legs), np.int64)
        self._sweeps = np.zeros((count, SWEEP_BYTES), np.uint8)

        self.market_data = window.market_data
        self._bind()

    def __getstate__(self) -> dict[str, Any]:
        """A copy's arrays lie elsewhere, so it gives the library their addresses afresh."""
        bound = ("_batch", "observe", "draw", "_advance")
        return {name: value for name, value in vars(self).items() if name not in bound}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def _bind(self) -> None:
        sim_config, count = self._sim_config, len(self.accounts)
        batch = self._batch = np.zeros(1, _HOST_BATCH)
        batch["params"], batch["accounts"] = address(self.params), address(self.accounts)
        batch["sent"], batch["ledger"] = address(self._sent), address(self.ledger)
        batch["sweeps"], batch["episodes"] = address(self._sweeps), count
        batch["layout"] = len(sim_config.scaler.names), *sim_config.account_inputs
        batch["shape"] = sim_config.shape._replace(has_limit_orders=True)
        batch["on_depth"] = address_of_function(getattr(sim_config.fill, "on_depth", 0))
        self.read_from(self.market_data)
        outputs = (self.observations, self.draws, self.noise)
        self.observe = bind(
            "observe_all", batch, *(part for table in outputs for part in (table, table.shape[1]))
        )
        self.draw = bind("draw_first", batch, self.draws, self.draws.shape[1])
        self._advance = bind("advance_all", batch, self._commands, 1)

    def read_from(self, market_data: MarketData) -> None:
        """Live market data moves in memory as it grows."""
        self.market_data, entries = market_data, self.journal.entries
        self._batch["market"] = tuple(map(address, market_data))
        self._batch["journal"] = address(entries), len(entries), address(self.journal.used)

    def bind(self, name: str, *arguments: Any) -> Callable[[], int]:
        """A function of core/host.cpp that takes the batch first."""
        return bind(name, self._batch, *arguments)

    def call(self, name: str, *arguments: Any) -> int:
        return self.bind(name, *arguments)()

    def use_exact_queues(self) -> None:
        """A live stream shows only with its first record whether it has order ids."""
        self._batch["shape"]["has_exact_queues"] = True

    @property
    def handles(self) -> tuple[int, ...]:
        """The addresses by which another library plays these episodes: of the batch, and of two functions."""
        functions = map(SIMULATOR.function, ("observe_some", "act_some"))
        return address(self._batch), *map(address_of_function, functions)

    def send(self, commands: NDArray[Any] | int) -> None:
        """[episodes, legs], or only the first leg's."""
        self._lay_out(commands)
        _require_steps_left(self._advance())

    def _lay_out(self, commands: NDArray[Any] | int) -> None:
        if np.ndim(commands) == 2:
            self._commands[:] = commands
        else:
            self._commands[:, 0], self._commands[:, 1:] = commands, Send.WAIT

    def tried(self, choices: Iterable[NDArray[Any]]) -> list[Effect]:
        """What `send` would do with each. The episodes stay where they are."""
        step, accounts, effects = self.accounts["step"][0], self.accounts.view(np.uint8), []
        before = accounts.copy(), self._sweeps.copy()  # as bytes, which are copied far faster than fields
        for commands in choices:
            self.send(commands)
            effects.append(Effect(self.ledger[:, step].copy(), accounts.copy().view(ACCOUNT)["orders"]))
            accounts[:], self._sweeps[:] = before
        return effects

    def send_all(self, commands: NDArray[Any]) -> None:
        """[episodes, horizon, legs], one episode after another."""
        table = np.ascontiguousarray(commands, np.int64).reshape(self._sent.shape)
        _require_steps_left(self.call("advance_all", table, table.shape[1]))

    def act(self, actions: NDArray[Any]) -> None:
        """A network's actions: points of the box, or places in the table."""
        sim_config = self._sim_config
        self.send(
            self.commands_for(actions) if sim_config.continuous else sim_config.commands.take(actions, 0)
        )

    def commands_for(self, points: NDArray[Any]) -> NDArray[np.int64]:
        """Once a step, since the adapter carries parts of a lot forward."""
        commands = np.empty_like(self._commands)
        points = np.ascontiguousarray(points, np.float32).reshape(len(commands), POINT_WIDTH)
        self.call("commands_for", points, commands)
        return commands

    def points_for(self, commands: NDArray[Any], rollout_params: RolloutParams) -> NDArray[np.float32]:
        """Points that send what these would, so gated and sized. Two draws place each in its cell."""
        params, places = self._sim_config.params(rollout_params, 0), self.draws[:, -POINT_WIDTH:].copy()
        points = np.empty_like(places)
        self._lay_out(commands)
        self.call("points_for", params, self._commands, places, points)
        return points

    def mids_at(self, episodes: NDArray[Any], times_ns: NDArray[Any]) -> NDArray[Any]:
        """In ticks. `episodes` are places in the whole batch. Beyond its close, an episode's mid stands."""
        starts = self.accounts["start"][episodes - self.accounts["episode"][0]].astype(np.int64)
        half_ticks = np.empty(len(starts), np.int32)
        self.call("mids_at", starts, np.array(times_ns, np.int64), len(starts), half_ticks)
        return half_ticks / (2 * self._sim_config.market.units_a_tick)

    def raise_any_error(self) -> None:
        """Of a plugin's queue model."""
        if hasattr(self._sim_config.fill, "raise_any_error"):
            self._sim_config.fill.raise_any_error()

    def outcome(self) -> Outcome:
        self.raise_any_error()
        return Outcome(self.accounts, self.ledger, self._sent, self._sim_config.rewards(self.ledger))


def _require_steps_left(has_advanced: int) -> None:
    if not has_advanced:
        raise ValueError("An episode would go beyond its horizon")
