import math
from typing import Any

import torch
from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Lesson
from foxrl.learn.dqn import losses
from foxrl.plugins.head.returns import ReturnsHead
from foxrl.plugins.head.settings import C51Settings

_LOWEST_START_LOGIT = -12.0  # so that the tails can still grow


class C51(C51Settings, ReturnsHead):
    """The chances of returns at fixed atoms."""

    support: Tensor

    def __post_init__(self) -> None:
        super().__post_init__()
        ReturnsHead.__init__(self, self.inputs, self.actions, self.atoms, self.init_gain)
        self._gap = (self.vmax - self.vmin) / (self.atoms - 1)
        self.register_buffer("support", torch.linspace(self.vmin, self.vmax, self.atoms))
        if self.init_spread:
            # From a uniform start, most of the training would go into narrowing the distribution.
            bell = -(self.support / self.init_spread).square() / 2
            self.linear.bias.data.copy_(bell.clamp(min=_LOWEST_START_LOGIT).repeat(self.actions))

    def means(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1) @ self.support

    def tail_means(self, outputs: Tensor) -> Tensor:
        tail_above = (self.cvar - outputs.softmax(-1).cumsum(-1)[..., :-1]).relu()
        return self.vmin + self._gap / self.cvar * tail_above.sum(-1)

    def quantile(self, outputs: Tensor, level: Tensor) -> Tensor:
        below = outputs.softmax(-1).cumsum(-1)[..., :-1] <= level[..., None]
        return self.support[below.sum(-1)]

    def loss(self, lesson: Lesson) -> tuple[Tensor, dict[str, Tensor]]:
        following = self._following(lesson)
        target = losses.c51_target(
            following, self._reward(lesson), lesson.discount, self.support, self.loss_knee
        )
        edge_mass = (target[:, 0] + target[:, -1]).mean()
        loss = losses.c51_loss(lesson.online_t, lesson.action, target, self.support, self.mean_weight)
        return loss, {"edge_mass": edge_mass}

    def summary(self) -> dict[str, Any]:
        return {"c51": True, "c51_n_atoms": self.atoms, "c51_vmin": self.vmin, "c51_vmax": self.vmax}

    def _compiled(self) -> dict[str, Any]:
        return self._terms(kind="C51", vmin=self.vmin, vmax=self.vmax, loss_knee=self.loss_knee or 0)

    def device_code(self) -> DeviceCode:
        settings = self.vmin, self._gap, self.loss_knee or math.inf
        return self._code("C51", f"{self.atoms}, {int(self.cvar < 1)}", settings, metrics=("edge_mass",))
