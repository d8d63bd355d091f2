"""Plays episodes in the order of time, so that a strategy is never shown a row before it acts on an earlier.

Episodes overlap. In a batch that plays them in lockstep, one episode's present is another's future.
"""

import heapq
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.episodes import Scenario
from foxrl.backtest.players import Tally
from foxrl.baselines.play import Rule
from foxrl.judge.intervals import covered_rows
from foxrl.messages import bar_if_long
from foxrl.native.library import address
from foxrl.sim.commands import Send
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome, VectorSimulator


class _RowByRow(VectorSimulator):
    """`accounts` and `observations` are of the episodes that are at one row. `starts` are in order."""

    def __init__(self, sim_config: SimConfig, window: Window, starts: NDArray[Any]) -> None:
        super().__init__(sim_config, window, RolloutParams())
        self._starts = starts
        self._whole = {
            "accounts": self.accounts,
            "sweeps": self._sweeps,
            "sent": self._sent,
            "ledger": self.ledger,
        }
        self._buffers: Any = self.observations, self._commands
        self._turns = {*starts.tolist(), *(starts + sim_config.horizon).tolist()}
        self.last_row = int(starts[-1]) + sim_config.horizon - 1

    def play(self, row: int, rule: Rule) -> None:
        if row in self._turns:
            self._choose(*np.searchsorted(self._starts, [row - self._sim_config.horizon, row], "right"))
        is_over = self._sim_config.mandate.ends_when_flat and not self._positions.any()
        self.send(Send.WAIT if is_over else rule(self, np.full(len(self.accounts), row)))

    def _choose(self, first: int, stop: int) -> None:
        for name, array in self._whole.items():
            self._batch[name] = address(array[first:stop])
        self._batch["episodes"], self.accounts = stop - first, self._whole["accounts"][first:stop]
        self.observations, self._commands = (buffer[: stop - first] for buffer in self._buffers)
        self._positions = self.accounts["position"]

    def outcome(self) -> Outcome:
        self.accounts = self._whole["accounts"]
        return super().outcome()


def play_in_time_order(games: Mapping[str, tuple[Scenario, Rule]]) -> dict[str, Tally]:
    """Instruments move together, so all share one clock."""
    tallies: dict[str, Tally] = {}
    rows = {
        name: covered_rows(trial.starts, trial.sim_config.horizon)[0] for name, (trial, _) in games.items()
    }

    def moments(name: str) -> Iterator[int]:
        """It plays a row when it is asked for the time of the next."""
        (trial, rule), opened, outcomes = games[name], 0, []
        (sim_config, starts, *_), playing = trial, deque[_RowByRow]()
        windows, times_ns = sim_config.data_loader.windows(starts), sim_config.market.row_ns[rows[name]]
        for row, time_ns in zip(rows[name].tolist(), times_ns.tolist(), strict=True):
            yield time_ns
            while opened < len(starts) and starts[opened] == row:
                window = next(windows)
                playing.append(_RowByRow(sim_config, window, starts[opened:][: len(window.accounts)]))
                opened += len(window.accounts)
            for episodes in playing:
                episodes.play(row, rule)
            while playing and playing[0].last_row == row:
                outcomes.append(playing.popleft().outcome())
        tallies[name] = Tally.of(trial, Outcome.joined(outcomes), keeps_orders=True)

    with bar_if_long("playing your strategy", sum(map(len, rows.values())), "row") as bar:
        for _ in heapq.merge(*map(moments, games)):
            bar.update()
    return tallies
