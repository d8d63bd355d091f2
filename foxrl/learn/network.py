"""An encoder with a head on it, and one way to act with any encoder."""

from typing import Any

import torch
from torch import Tensor, nn

from foxrl.learn.noise import HeadNoise
from foxrl.sim.simulator import EXTRA_DRAWS

Memory = tuple[Tensor, ...]


class Network(nn.Module):
    def __init__(self, encoder: Any, head: Any, inputs: int) -> None:
        super().__init__()
        self.encoder: Any = encoder
        self.head: Any = head
        self.inputs = inputs
        self.noise: HeadNoise | None = None

    def forward(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.encoder(observations))
        return outputs

    def score(self, features: Tensor, draw: Tensor | None = None) -> Tensor:
        """The head's outputs. A uniform `draw` picks the noise on its weights, if it has any."""
        outputs: Tensor = (
            self.noise(self.head, features, draw) if self.noise and draw is not None else self.head(features)
        )
        return outputs

    def means(self, outputs: Tensor) -> Tensor:
        """The expected returns, which a cautious head's values are not."""
        means: Tensor = getattr(self.head, "means", self.head.values)(outputs)
        return means

    def start(self, batch: int, device: torch.device) -> Memory:
        return start_encoder(self.encoder, self.inputs, batch, device)

    def step(self, observation: Tensor, memory: Memory, draw: Tensor | None = None) -> tuple[Tensor, Memory]:
        """Head outputs for the newest observation of each episode."""
        features, memory = step_encoder(self.encoder, observation, memory)
        return self.score(features, draw), memory

    def memory_of(self, memory: Memory, episodes: Tensor) -> Memory:
        """Of some episodes, each as often as it is named. A part that all of them share stays as it is."""
        if self.encoder.context == 1:
            return self.start(len(episodes), episodes.device)
        parts = zip(memory, *(self.start(batch, episodes.device) for batch in (1, 2)), strict=True)
        return tuple(
            part if one.shape == two.shape else part.index_select(_differing_dim(one, two), episodes)
            for part, one, two in parts
        )

    def draws(self, selector: Any, actions: int) -> int:
        """That a step takes."""
        return actions + EXTRA_DRAWS

    def act(
        self, observation: Tensor, memory: Memory, selector: Any, draws: Tensor, exploration: Tensor | None
    ) -> tuple[Tensor, Tensor, Memory]:
        """Each episode's action, and a sum that is finite if its outputs are. It never waits for the GPU."""
        outputs, memory = self.step(observation, memory, None if exploration is None else draws[0, -1:])
        return self.select(selector, outputs, draws, exploration), outputs.sum((1, 2)), memory

    def select(self, selector: Any, outputs: Tensor, draws: Tensor, exploration: Tensor | None) -> Tensor:
        if exploration is None:
            greedy: Tensor = self.head.values(outputs).argmax(-1)
            return greedy
        chosen: Tensor = selector.select(self.head, outputs, draws, exploration)
        return chosen


def start_encoder(encoder: Any, inputs: int, batch: int, device: torch.device) -> Memory:
    if declares(encoder, "step"):
        return tuple(encoder.start(batch))
    if encoder.context == 1:
        return ()
    window = torch.zeros(batch, encoder.context, inputs, device=device)
    return window, torch.zeros(1, dtype=torch.long, device=device)


def step_encoder(encoder: Any, observation: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
    if declares(encoder, "step"):
        features, memory = encoder.step(observation, memory)
        return features, tuple(memory)
    if encoder.context == 1:
        return encoder(observation[:, None])[:, 0], memory
    # The window fills from the left, as an episode's first rows do in training, and then slides.
    window, seen = memory
    newest = seen.clamp(max=encoder.context - 1)
    window = torch.where(seen >= encoder.context, window.roll(-1, 1), window)
    window = window.index_copy(1, newest, observation[:, None])
    return encoder(window).index_select(1, newest)[:, 0], (window, seen + 1)


def _differing_dim(one: Tensor, other: Tensor) -> int:
    return next(dim for dim in range(one.dim()) if one.shape[dim] != other.shape[dim])


def declares(plugin: object, method: str) -> bool:
    """Whether the plugin's own class has the method.

    A fast path is never inherited: it would ignore whatever the subclass changed.
    """
    return method in vars(type(plugin))
