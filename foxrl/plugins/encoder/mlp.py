from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.kernels.sources import dense_weights
from foxrl.learn.compiled.mlp import CompiledMlp


class Mlp(nn.Module):
    """ReLU layers over the last `stack` states. Before an episode's start, states are zero."""

    def __init__(
        self,
        inputs: int,
        width: Annotated[int, Field(ge=1, le=4096)],
        layers: Annotated[int, Field(ge=1, le=16)],
        stack: Annotated[int, Field(ge=1, le=256)],
    ) -> None:
        super().__init__()
        self.inputs, self.width, self.context = inputs, width, stack
        self.layers = nn.ModuleList(nn.Linear(width if i else inputs * stack, width) for i in range(layers))

    def forward(self, observations: Tensor) -> Tensor:
        padded = nn.functional.pad(observations, (0, 0, self.context - 1, 0))
        return self._encode(padded.unfold(1, self.context, 1).transpose(-1, -2))

    def start(self, batch: int) -> tuple[Tensor]:
        return (next(self.parameters()).new_zeros(batch, self.context - 1, self.inputs),)

    def step(self, observation: Tensor, memory: tuple[Tensor]) -> tuple[Tensor, tuple[Tensor]]:
        stacked = torch.cat([memory[0], observation[:, None]], 1)
        return self._encode(stacked), (stacked[:, 1:],)

    def _encode(self, stacked: Tensor) -> Tensor:
        hidden = stacked.flatten(-2)
        for layer in self.layers:
            hidden = layer(hidden).relu()
        return hidden

    def _compiled(self) -> CompiledMlp:
        return CompiledMlp(self)

    def device_code(self) -> DeviceCode:
        return DeviceCode(
            SOURCES / "encoder/mlp.cuh",
            f"Mlp<{self.inputs}, {self.width}, {len(self.layers)}, {self.context}>",
            [dense_weights(*layer.parameters()) for layer in self.layers],
            learning=SOURCES / "encoder/mlp_learning.cuh",
        )
