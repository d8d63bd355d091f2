from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.kernels.sources import dense_weights
from foxrl.plugins.encoder.settings import MlpSettings


@dataclass(eq=False, repr=False)
class Mlp(MlpSettings, nn.Module):
    """ReLU layers over the last `stack` states. Before an episode's start, states are zero."""

    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        self.context, sizes = self.stack, [self.inputs * self.stack, *[self.width] * (self.layers - 1)]
        # Checkpoints know the layers by this name, so they take the place of their count.
        self.layers: Any = nn.ModuleList(nn.Linear(size, self.width) for size in sizes)

    def forward(self, observations: Tensor) -> Tensor:
        if self.context == 1:  # spares two copies
            return self._encode(observations[:, :, None])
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

    def _compiled(self) -> dict[str, Any]:
        return {"kind": "MLP", "layers": len(self.layers), "stack": self.stack}

    def device_code(self) -> DeviceCode:
        return DeviceCode(
            SOURCES / "encoder/mlp.cuh",
            f"Mlp<{self.inputs}, {self.width}, {len(self.layers)}, {self.context}>",
            [dense_weights(*layer.parameters()) for layer in self.layers],
            learning=SOURCES / "encoder/mlp_learning.cuh",
        )
