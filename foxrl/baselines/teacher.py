"""A plain rule as a table, so that NumPy, torch and the kernels can all follow it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome, VectorSimulator


class Clause(NamedTuple):
    """Takes `action` where sign x the observation's `column`, plus weight x its `other`, is above `limit`."""

    column: int
    sign: int
    limit: float
    action: int
    other: int = 0
    weight: float = 0.0

    def score(self, observations: Any) -> Any:
        """Of arrays or tensors, [..., inputs]."""
        return self.sign * observations[..., self.column] + self.weight * observations[..., self.other]


class Teacher(NamedTuple):
    usual: int
    exceptions: Sequence[Clause]  # of two that hold, the later wins
    imitates: str = ""  # a baseline's name

    def actions(self, observations: NDArray[np.float32]) -> NDArray[np.int64]:
        """[..., inputs] to places in the table of actions."""
        chosen = np.full(observations.shape[:-1], self.usual)
        for rule in self.exceptions:
            chosen[rule.score(observations) > rule.limit] = rule.action
        return chosen

    def play(self, sim_config: SimConfig, starts: NDArray[Any]) -> Outcome:
        def play(window: Window) -> Outcome:
            simulator = VectorSimulator(sim_config, window, RolloutParams())
            for _ in range(sim_config.horizon):
                simulator.observe()
                simulator.send(sim_config.commands[self.actions(simulator.observations)])
            return simulator.outcome()

        return Outcome.joined(map(play, sim_config.data_loader.windows(starts)))
