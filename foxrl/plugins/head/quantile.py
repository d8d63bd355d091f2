from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Lesson
from foxrl.learn.dqn import losses
from foxrl.plugins.head.returns import ReturnsHead
from foxrl.plugins.head.settings import QuantileSettings


@dataclass(eq=False, repr=False)
class Quantile(QuantileSettings, ReturnsHead):
    """Returns at fixed levels, so they need no support."""

    shares: Tensor = field(init=False)

    def __post_init__(self) -> None:
        ReturnsHead.__init__(self, self.inputs, self.actions, self.quantiles, self.init_gain)
        places, in_tail = torch.arange(self.quantiles), self.cvar * self.quantiles
        self.register_buffer("shares", (in_tail - places).clamp(0, 1) / in_tail)
        bell = self.init_spread * torch.special.ndtri((places + 0.5) / self.quantiles)
        self.linear.bias.data.copy_(bell.repeat(self.actions))

    def means(self, outputs: Tensor) -> Tensor:
        return outputs.mean(-1)

    def tail_means(self, outputs: Tensor) -> Tensor:
        return outputs @ self.shares

    def quantile(self, outputs: Tensor, level: Tensor) -> Tensor:
        place = (level * self.quantiles).long().clamp(max=self.quantiles - 1)
        return outputs.take_along_dim(place[..., None], -1)[..., 0]

    def loss(self, lesson: Lesson) -> tuple[Tensor, dict[str, Tensor]]:
        target = self._reward(lesson)[:, None] + lesson.discount[:, None] * self._following(lesson)
        taken = losses.of_action(lesson.online_t, lesson.action)
        return losses.quantile_loss(taken, target, self.kappa, self.mean_weight), {}

    def _compiled(self) -> dict[str, Any]:
        return self._terms(kind="QUANTILE", kappa=self.kappa)

    def device_code(self) -> DeviceCode:
        return self._code("Quantile", str(self.quantiles), (self.kappa,))
