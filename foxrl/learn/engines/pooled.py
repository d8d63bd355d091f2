"""The engines of several instruments as one. A start is a row among all their rows, laid end to end."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.learn.engines.base import Engine, Experience, MarketEngine, joined
from foxrl.learn.network import Network
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.simulator import Outcome


def first_rows(markets: Sequence[Any]) -> list[int]:
    return np.cumsum([0, *map(len, markets)]).tolist()


class PooledEngine(Engine):
    """`scales` bring each one's rewards to basis points. The money stays in each one's own unit."""

    def __init__(
        self, engines: Mapping[str, MarketEngine], scales: Sequence[float], network: Network
    ) -> None:
        self.engines, self._scales, first = engines, scales, next(iter(engines.values()))
        super().__init__(first.actions, network, first.selector, first.threads)
        self.device = first.device
        self._first_rows = first_rows([engine.sim_config.market for engine in engines.values()])

    def on(self, sim_config: SimConfig) -> MarketEngine:
        return next(engine for engine in self.engines.values() if engine.sim_config is sim_config)

    def play(
        self, network: Network, starts: NDArray[Any], rollout_params: RolloutParams, record: bool = False
    ) -> tuple[Outcome, Experience | None]:
        return self.play_each(lambda _: network, starts, rollout_params, record)

    def play_each(
        self,
        network_of: Callable[[str], Network],
        starts: NDArray[Any],
        rollout_params: RolloutParams,
        record: bool = False,
    ) -> tuple[Outcome, Experience | None]:
        """By symbol. The starts must be in the order of the instruments."""
        owners, parts = np.searchsorted(self._first_rows, starts, "right") - 1, []
        for owner, ((symbol, engine), scale) in enumerate(
            zip(self.engines.items(), self._scales, strict=True)
        ):
            if len(own := starts[owners == owner] - self._first_rows[owner]):
                outcome, experience = engine.play(network_of(symbol), own, rollout_params, record)
                scaled = experience and experience._replace(rewards=scale * experience.rewards)
                parts.append((outcome._replace(rewards=scale * outcome.rewards), scaled))
        return joined(parts)
