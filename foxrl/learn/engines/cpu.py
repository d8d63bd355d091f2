"""Torch between steps of the compiled simulator."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.learn.engines.base import Diverged, Engine
from foxrl.learn.network import Network
from foxrl.learn.replay import Experience
from foxrl.sim.environment import Episodes, Outcome, Steering


class CpuEngine(Engine):
    name = "cpu"
    device = torch.device("cpu")

    @torch.no_grad()
    def play(
        self, network: Network, starts: NDArray[Any], steering: Steering, record: bool = False
    ) -> tuple[Outcome, Experience | None]:
        environment = self.environment
        episodes = Episodes(environment, starts, steering)
        observation, draws = torch.from_numpy(episodes.observations), torch.from_numpy(episodes.draws)
        exploration = None if steering.exploration is None else torch.tensor(steering.exploration)
        orders = np.array(environment.orders, np.int8)
        actions = np.empty(episodes.rewards.shape, np.uint8)
        observations = np.empty((*actions.shape, len(environment.inputs)) if record else 0, np.float32)

        memory = network.start(len(starts), self.device)
        for step in range(environment.horizon):
            episodes.observe()
            # A copy, because an encoder may keep what it is given, and the buffer is written again.
            outputs, memory = network.step(observation.clone(), memory)
            if not math.isfinite(outputs.sum()):
                raise Diverged("the network's output")
            actions[:, step] = self.select(network, outputs, draws, exploration).numpy()
            episodes.send(orders[actions[:, step]])
            if record:
                observations[:, step] = episodes.observations

        experience = Experience(*map(torch.from_numpy, (observations, actions, episodes.rewards)))
        return episodes.outcome(), experience if record else None
