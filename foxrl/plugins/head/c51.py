import math
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Lesson
from foxrl.errors import FoxrlError
from foxrl.kernels import losses as kernels
from foxrl.learn.compiled.c51 import CompiledC51
from foxrl.learn.dqn import losses
from foxrl.plugins.head.returns import Count, Gap, ReturnsHead, Tail

_LOWEST_START_LOGIT = -12.0  # so that the tails can still grow


class C51(ReturnsHead):
    """The chances of returns at fixed atoms."""

    per_member = frozenset(
        {"vmin", "vmax", "action_gap", "mean_weight", "loss_knee", "init_gain", "init_spread"}
    )
    support: Tensor

    def __init__(
        self,
        inputs: int,
        actions: int,
        atoms: Count,
        vmin: float,
        vmax: float,
        cvar: Tail,
        action_gap: Gap,
        mean_weight: NonNegativeFloat,
        loss_knee: PositiveFloat | None,
        init_gain: PositiveFloat,
        init_spread: PositiveFloat | None,
    ) -> None:
        super().__init__(inputs, actions, atoms, cvar, action_gap, mean_weight, init_gain)
        if vmin >= vmax:
            raise FoxrlError(f"head.vmin={vmin:g} must be below head.vmax={vmax:g}.")
        self.atoms, self.vmin, self.vmax, self.loss_knee = atoms, vmin, vmax, loss_knee
        self._gap, self._acts_in_torch = (vmax - vmin) / (atoms - 1), cvar < 1
        self.register_buffer("support", torch.linspace(vmin, vmax, atoms))
        if init_spread:
            # From a uniform start, most of the training would go into narrowing the distribution.
            bell = -(self.support / init_spread).square() / 2
            self.linear.bias.data.copy_(bell.clamp(min=_LOWEST_START_LOGIT).repeat(actions))

    def means(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1) @ self.support

    def tail_means(self, outputs: Tensor) -> Tensor:
        tail_above = (self.cvar - outputs.softmax(-1).cumsum(-1)[..., :-1]).relu()
        return self.vmin + self._gap / self.cvar * tail_above.sum(-1)

    def quantile(self, outputs: Tensor, level: Tensor) -> Tensor:
        below = outputs.softmax(-1).cumsum(-1)[..., :-1] <= level[..., None]
        return self.support[below.sum(-1)]

    def loss(self, lesson: Lesson) -> tuple[Tensor, dict[str, Tensor]]:
        maths = kernels if lesson.online_t.is_cuda else losses
        following = self._following(lesson)
        target = maths.c51_target(
            following, self._reward(lesson), lesson.discount, self.support, self.loss_knee
        )
        edge_mass = (target[:, 0] + target[:, -1]).mean()
        loss = maths.c51_loss(lesson.online_t, lesson.action, target, self.support, self.mean_weight)
        return loss, {"edge_mass": edge_mass}

    def summary(self) -> dict[str, Any]:
        return {"c51": True, "c51_n_atoms": self.atoms, "c51_vmin": self.vmin, "c51_vmax": self.vmax}

    def _compiled(self) -> CompiledC51:
        return CompiledC51(self)

    def device_code(self) -> DeviceCode:
        settings = self.vmin, self._gap, self.loss_knee or math.inf
        return self._code("C51", f"{self.atoms}, {int(self.cvar < 1)}", settings, metrics=("edge_mass",))
