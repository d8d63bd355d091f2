"""A network between steps of the compiled simulator."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.learn.compiled import NETWORKS, CompiledNetwork, can_compile
from foxrl.learn.engines.base import Diverged, Experience, MarketEngine, blank_actions
from foxrl.learn.network import Network, declares
from foxrl.native.library import address
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome, VectorSimulator

_EPISODES, _SELECTORS = NETWORKS.declared.struct("Episodes"), NETWORKS.declared.enum("SelectorKind")
_WIDEST_BAND = 32  # episodes


class CpuEngine(MarketEngine):
    device = torch.device("cpu")

    def play_window(
        self, network: Network, window: Window, rollout_params: RolloutParams, record: bool
    ) -> tuple[Outcome, Experience | None]:
        sim_config, exploration = self.sim_config, rollout_params.exploration
        simulator = VectorSimulator(
            sim_config, window, rollout_params, normals=self.draws * sim_config.continuous
        )
        steps = simulator.ledger.shape
        actions = blank_actions(steps, self.actions, sim_config.continuous)
        observations = np.zeros((*steps, len(sim_config.inputs)), np.float32) if record else None
        is_compiled = can_compile(network) and (exploration is None or declares(self.selector, "_compiled"))
        play = self._play_compiled if is_compiled else self._play_in_torch
        if not play(network, simulator, exploration, actions, observations):
            raise Diverged("the network's output")
        outcome = simulator.outcome()
        if observations is None:
            return outcome, None
        return outcome, Experience(*map(torch.from_numpy, (observations, actions, outcome.rewards)))

    @torch.no_grad()
    def _play_in_torch(
        self,
        network: Network,
        simulator: VectorSimulator,
        exploration: float | None,
        actions: NDArray[Any],
        observations: NDArray[Any] | None,
    ) -> bool:
        """Fills the two arrays, and tells whether the network's outputs stayed finite."""
        sim_config = self.sim_config
        draws = torch.from_numpy(simulator.noise if sim_config.continuous else simulator.draws)
        chance = None if exploration is None else torch.tensor(exploration)
        memory = network.start(len(actions), self.device)
        for step in range(sim_config.horizon):
            # Once every parent is filled, nothing is left to decide.
            if not sim_config.mandate.ends_when_flat or simulator.accounts["position"].any():
                simulator.observe()
                # A copy, because an encoder may keep what it is given, and the buffer is written again.
                seen = torch.from_numpy(simulator.observations.copy())
                chosen, sums, memory = network.act(seen, memory, self.selector, draws, chance)
                if not math.isfinite(sums.sum()):
                    return False
                actions[:, step] = chosen.numpy()
                if observations is not None:
                    observations[:, step] = simulator.observations
            simulator.act(actions[:, step])
        return True

    def _play_compiled(
        self,
        network: Network,
        simulator: VectorSimulator,
        exploration: float | None,
        actions: NDArray[Any],
        observations: NDArray[Any] | None,
    ) -> bool:
        """The same. Threads take whole bands, so their number changes nothing."""
        sim_config, table = self.sim_config, np.ascontiguousarray(self.sim_config.commands, np.int64)
        selector = _SELECTORS.index("GREEDY" if exploration is None else self.selector._compiled())
        arrays = address(table), address(actions), 0 if observations is None else address(observations)
        terms = sim_config.horizon, self.draws, sim_config.mandate.ends_when_flat, selector, exploration or 0
        episodes = np.array([(*simulator.handles, *arrays, *terms)], _EPISODES)
        play = partial(CompiledNetwork(network).call, "play_episodes", episodes)
        share = _WIDEST_BAND * math.ceil(len(actions) / _WIDEST_BAND / self.threads)
        first, *others = pairwise([*range(0, len(actions), share), len(actions)])
        with ThreadPoolExecutor(self.threads) as pool:
            futures = [pool.submit(play, *part) for part in others]
            return all([play(*first), *(future.result() for future in futures)])
