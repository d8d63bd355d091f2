"""Torch between steps of the compiled simulator."""

import math

import numpy as np
import torch

from foxrl.learn.compiled.parts import as_torch_would
from foxrl.learn.engines.base import Diverged, MarketEngine
from foxrl.learn.network import Network
from foxrl.learn.replay import Experience
from foxrl.sim.environment import Episodes, Outcome, Steering
from foxrl.sim.tapes import Window


class CpuEngine(MarketEngine):
    device = torch.device("cpu")

    @torch.no_grad()
    def warm_up(self, network: Network) -> None:
        player = network.cpu_player()
        if player.encoder is not network.encoder:
            player.step(torch.zeros(2, network.inputs), player.start(2, self.device))

    @torch.no_grad()
    @as_torch_would()
    def play_window(
        self, network: Network, window: Window, steering: Steering, record: bool
    ) -> tuple[Outcome, Experience | None]:
        environment, network = self.environment, network.cpu_player()
        episodes = Episodes(environment, window, steering)
        observation, draws = torch.from_numpy(episodes.observations), torch.from_numpy(episodes.draws)
        exploration = None if steering.exploration is None else torch.tensor(steering.exploration)
        orders = np.array(environment.orders, np.int32)
        actions = np.zeros(episodes.rewards.shape, np.uint8)
        observations = np.zeros((*actions.shape, len(environment.inputs)) if record else 0, np.float32)

        memory = network.start(len(actions), self.device)
        for step in range(environment.horizon):
            if environment.executes and not episodes.accounts["position"].any():
                # Every parent is filled, so nothing is left to decide.
                episodes.send(orders[actions[:, step]])
                continue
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
