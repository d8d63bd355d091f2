"""Episodes that leave their batch when they end, so that a rule decides only for the others."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome, VectorSimulator


class OpenEpisodes(VectorSimulator):
    """`accounts`, `observations` and `draws` are of those that go on, in no fixed order."""

    def __init__(self, sim_config: SimConfig, window: Window, rollout_params: RolloutParams) -> None:
        super().__init__(sim_config, window, rollout_params)
        self._all_accounts = self.accounts
        self._advance = self.bind("advance_open", self._commands)

    def send(self, commands: NDArray[Any] | int) -> None:
        self._lay_out(commands)
        count = self._advance()
        self.accounts, self.observations = self.accounts[:count], self.observations[:count]
        self.draws, self._commands = self.draws[:count], self._commands[:count]

    def results(self) -> NDArray[np.float64]:
        """Those of the `outcome`, without its copies."""
        self.raise_any_error()
        return np.asarray(self.ledger["money"].sum(1, dtype=np.float64)[self._first_order()])

    def outcome(self) -> Outcome:
        self.raise_any_error()
        order, parts = self._first_order(), (self._all_accounts, self.ledger, self._sent)
        # As bytes, which are copied far faster than fields.
        accounts, ledger, sent = (
            part.view(np.uint8).reshape(len(part), -1)[order].view(part.dtype).reshape(part.shape)
            for part in parts
        )
        return Outcome(accounts, ledger, sent, self._sim_config.rewards(ledger))

    def _first_order(self) -> NDArray[Any]:
        return np.argsort(self._all_accounts["episode"])
