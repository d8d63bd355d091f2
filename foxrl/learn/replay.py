"""Keeps whole episodes, and samples stretches of them with the context that an encoder needs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foxrl.learn.losses import n_step_return


class Experience(NamedTuple):
    observations: Tensor  # [episodes, horizon, inputs]
    actions: Tensor  # [episodes, horizon], as selected, before the gate
    rewards: Tensor  # [episodes, horizon]


class Stretches(NamedTuple):
    observations: Tensor  # [B, window, inputs]
    steps: Tensor  # [B, length + n]: where in the window each step lies; step i bootstraps from i + n
    action: Tensor  # [B, length], as are the rest
    reward: Tensor
    discount: Tensor
    weight: Tensor  # zero for steps outside the episode


class Replay:
    def __init__(
        self, episodes: int, horizon: int, inputs: int, gamma: float, n_step: int, device: torch.device
    ) -> None:
        self.horizon, self.gamma, self.n_step, self.device = horizon, gamma, n_step, device
        self.observations = torch.zeros(episodes, horizon, inputs, device=device)
        self.actions = torch.zeros(episodes, horizon, dtype=torch.uint8, device=device)
        self.rewards = torch.zeros(episodes, horizon, device=device)
        self.discounts = torch.zeros(episodes, horizon, device=device)
        self.added = 0

    def add(self, experience: Experience) -> None:
        count = len(experience.rewards)
        slots = (self.added + torch.arange(count, device=self.device)) % len(self.rewards)
        discounts = torch.full_like(experience.rewards, self.gamma)
        discounts[:, -1] = 0  # the forced close is a true end
        self.rewards[slots], self.discounts[slots] = n_step_return(
            self._ahead(experience.rewards), self._ahead(discounts)
        )
        self.observations[slots] = experience.observations
        self.actions[slots] = experience.actions.to(torch.uint8)
        self.added += count

    def _ahead(self, values: Tensor) -> Tensor:
        return torch.nn.functional.pad(values, (0, self.n_step - 1)).unfold(1, self.n_step, 1)

    def draw(self, random: np.random.Generator, updates: int, stretches: int, length: int) -> Tensor:
        """[updates, 2, stretches]: the episode and first step of each stretch.

        Stretches may hang over either end, so that every step is equally likely to be learnt from.
        """
        shape = (updates, stretches)
        episodes = random.integers(min(self.added, len(self.rewards)), size=shape)
        whole = length == self.horizon
        first = np.zeros(shape, np.int64) if whole else random.integers(1 - length, self.horizon, shape)
        return torch.from_numpy(np.stack([episodes, first], 1)).to(self.device)

    def stretches(self, episodes: Tensor, first: Tensor, length: int, context: int) -> Stretches:
        episodes, first = episodes[:, None], first[:, None]
        window = min(context - 1 + length + self.n_step, self.horizon)
        window_start = (first - context + 1).clamp(0, self.horizon - window)
        wanted = first + torch.arange(length + self.n_step, device=self.device)
        steps = wanted.clamp(0, self.horizon - 1)
        learnt = steps[:, :length]
        return Stretches(
            observations=self.observations[episodes, window_start + torch.arange(window, device=self.device)],
            steps=steps - window_start,
            action=self.actions[episodes, learnt].long(),
            reward=self.rewards[episodes, learnt],
            discount=self.discounts[episodes, learnt],
            weight=(wanted[:, :length] == learnt).float(),
        )
