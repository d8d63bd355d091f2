"""An encoder with a head on it, and one way to act with any encoder."""

from typing import Any

import torch
from torch import Tensor, nn

Memory = tuple[Tensor, ...]


class Network(nn.Module):
    def __init__(self, encoder: Any, head: Any, inputs: int) -> None:
        super().__init__()
        self.encoder: Any = encoder
        self.head: Any = head
        self.inputs = inputs
        self._steps_itself = declares(encoder, "step")

    def forward(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.encoder(observations))
        return outputs

    def start(self, batch: int, device: torch.device) -> Memory:
        if self._steps_itself:
            return tuple(self.encoder.start(batch))
        if self.encoder.context == 1:
            return ()
        window = torch.zeros(batch, self.encoder.context, self.inputs, device=device)
        return window, torch.zeros(1, dtype=torch.long, device=device)

    def step(self, observation: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Head outputs for the newest observation of each episode. Nothing here waits for the GPU."""
        if self._steps_itself:
            features, memory = self.encoder.step(observation, memory)
        elif self.encoder.context == 1:
            features = self.encoder(observation[:, None])[:, 0]
        else:
            features, memory = self._step_by_window(observation, *memory)
        return self.head(features), tuple(memory)

    def _step_by_window(self, observation: Tensor, window: Tensor, seen: Tensor) -> tuple[Tensor, Memory]:
        """The window fills from the left, as an episode's first rows do in training, and then slides."""
        context = self.encoder.context
        newest = seen.clamp(max=context - 1)
        window = torch.where(seen >= context, window.roll(-1, 1), window)
        window = window.index_copy(1, newest, observation[:, None])
        return self.encoder(window).index_select(1, newest)[:, 0], (window, seen + 1)


def declares(plugin: object, method: str) -> bool:
    """Whether the plugin's own class has the method.

    A fast path is never inherited: it would ignore whatever the subclass changed.
    """
    return method in vars(type(plugin))
