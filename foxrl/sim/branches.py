"""Episodes that are copied as they go, so that several actions meet the same state and market path."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import ACCOUNT, Window
from foxrl.sim.simulator import LEDGER_LINE, VectorSimulator

ENDED = -1


class Branches:
    """Those that go on, in lockstep. With `merges`, two that come to the same state become one."""

    def __init__(self, sim_config: SimConfig, window: Window, merges: bool) -> None:
        self._sim_config, self._market_data, self._merges = sim_config, window.market_data, merges
        self._table = np.ascontiguousarray(sim_config.commands, np.int64)
        self._now, self._next = (VectorSimulator(sim_config, window, RolloutParams()) for _ in range(2))
        self.count = len(window.accounts)

    @property
    def accounts(self) -> NDArray[Any]:
        """Only their states. A merged one has no single past."""
        return self._now.accounts[: self.count]

    def observe(self) -> NDArray[np.float32]:
        observations = np.empty((self.count, len(self._sim_config.inputs)), np.float32)
        self._now.call("observe_some", 0, self.count, observations, observations.shape[1], 0, 0)
        return observations

    def price_moves(self) -> NDArray[np.float64]:
        """What the mid's next move will make of each one's position, in the task's unit."""
        rows, accounts, sim_config = self._market_data.rows, self.accounts, self._sim_config
        row = accounts["start"] + accounts["step"]
        half_ticks = sum(rows[side][row + 1].astype(np.float64) - rows[side][row] for side in ("bid", "ask"))
        scale = 2 * sim_config.market.units_a_tick * sim_config.mandate.lots_a_result
        return np.asarray(accounts["position"] * half_ticks / scale)

    def advance(self, sources: NDArray[Any], actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """A copy of each source takes its action. Gives each copy's reward, and its new place or ENDED."""
        count, sim_config = len(sources), self._sim_config
        if len(self._next.accounts) < count:
            room = Window(self._market_data, np.zeros(2 * count, ACCOUNT))
            self._next = VectorSimulator(sim_config, room, RolloutParams())
        targets, lines = np.empty(count, np.int64), np.empty((count, 1), LEDGER_LINE)
        places = np.full(2 * count * self._merges, -1, np.int32)
        taken = (np.ascontiguousarray(each, np.int64) for each in (sources, actions))
        self.count = self._next.call(
            "branch_all",
            self._now.handles[0],
            *taken,
            count,
            self._table,
            places,
            len(places),
            targets,
            lines,
        )
        self._next.raise_any_error()
        self._now, self._next = self._next, self._now
        return sim_config.rewards(lines)[:, 0], targets
