"""A network between steps of the compiled simulator."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.learn.compiled.parts import can_compile, numpy_threads
from foxrl.learn.engines.base import Diverged, MarketEngine, blank_actions, joined
from foxrl.learn.experience import Experience
from foxrl.learn.network import Network, declares
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome, VectorSimulator

_MOST_TOGETHER = 255  # episodes
# The next actions for what is then in the buffers, and a sum that is finite if the network's outputs are.
_Actor = Callable[[], tuple[NDArray[Any], Any]]


class CpuEngine(MarketEngine):
    device = torch.device("cpu")

    @torch.no_grad()
    def warm_up(self, network: Network) -> None:
        if can_compile(network):
            observations, draws = (np.zeros((2, width), np.float32) for width in (network.inputs, self.draws))
            self._actor(network, observations, draws, exploration=0)()

    def play_window(
        self, network: Network, window: Window, rollout_params: RolloutParams, record: bool
    ) -> tuple[Outcome, Experience | None]:
        play, episodes = partial(self._play_together, network, rollout_params, record), len(window.accounts)
        if not self._is_compiled(network, rollout_params.exploration):
            return play(window)
        # The groups fit a core's cache. They do not depend on the threads, and so neither does the rounding.
        groups = [
            Window(window.market_data, window.accounts[group], window.first_episode + int(group[0]))
            for group in np.array_split(np.arange(episodes), math.ceil(episodes / _MOST_TOGETHER))
        ]
        with numpy_threads(self.threads) as pool:
            return joined(list(pool.map(play, groups)) if groups[1:] else [play(window)])

    @torch.no_grad()
    def _play_together(
        self, network: Network, rollout_params: RolloutParams, record: bool, window: Window
    ) -> tuple[Outcome, Experience | None]:
        sim_config = self.sim_config
        simulator = VectorSimulator(
            sim_config, window, rollout_params, normals=self.draws * sim_config.continuous
        )
        draws, steps = simulator.noise if sim_config.continuous else simulator.draws, simulator.ledger.shape
        act = self._actor(network, simulator.observations, draws, rollout_params.exploration)
        actions = blank_actions(steps, self.actions, sim_config.continuous)
        observations = np.zeros((*steps, len(sim_config.inputs)) if record else 0, np.float32)

        for step in range(sim_config.horizon):
            # Once every parent is filled, nothing is left to decide.
            if not sim_config.mandate.ends_when_flat or simulator.accounts["position"].any():
                simulator.observe()
                actions[:, step], total = act()
                if not math.isfinite(total):
                    raise Diverged("the network's output")
                if record:
                    observations[:, step] = simulator.observations
            simulator.act(actions[:, step])

        outcome = simulator.outcome()
        if not record:
            return outcome, None
        return outcome, Experience(*map(torch.from_numpy, (observations, actions, outcome.rewards)))

    def _is_compiled(self, network: Network, exploration: float | None) -> bool:
        selects = exploration is None or declares(self.selector, "_select_compiled")
        return selects and can_compile(network) and not getattr(network.head, "_acts_in_torch", False)

    def _actor(self, network: Network, observations: Any, draws: Any, exploration: float | None) -> _Actor:
        if self._is_compiled(network, exploration):
            return self._compiled_actor(network, observations, draws, exploration)
        observations, draws = torch.from_numpy(observations), torch.from_numpy(draws)
        chance = None if exploration is None else torch.tensor(exploration)
        memory = network.start(len(observations), self.device)

        def act() -> tuple[NDArray[Any], Any]:
            nonlocal memory
            # A copy, because an encoder may keep what it is given, and the buffer is written again.
            actions, sums, memory = network.act(observations.clone(), memory, self.selector, draws, chance)
            return actions.numpy(), sums.sum()

        return act

    def _compiled_actor(
        self, network: Network, observations: Any, draws: Any, exploration: float | None
    ) -> _Actor:
        encoder, head, selector = network.encoder._compiled(), network.head._compiled(), self.selector
        encoder.start(len(observations))

        def act() -> tuple[NDArray[Any], Any]:
            features = encoder.step(observations)
            if exploration is None:
                values = head.values(features)
                return values.argmax(0), values.sum()
            values, actions = selector._select_compiled(head, features, draws, exploration)
            return actions, values.sum()

        return act
