import math
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn.functional import pad

from foxrl.errors import FoxrlError
from foxrl.kernels import losses as kernels
from foxrl.kernels.sources import SOURCES, dense_weights
from foxrl.learn import losses
from foxrl.learn.compiled.c51 import CompiledC51
from foxrl.plugins.head.linear import LinearHead
from foxrl.slots import DeviceCode, Lesson

_LOWEST_START_LOGIT = -12.0  # so that the tails can still grow


class C51(LinearHead):
    """For each action, a distribution of returns over fixed atoms."""

    provides = frozenset({"a distribution"})
    per_member = frozenset(
        {"vmin", "vmax", "action_gap", "mean_weight", "loss_knee", "init_gain", "init_spread"}
    )
    support: Tensor

    def __init__(
        self,
        inputs: int,
        actions: int,
        atoms: Annotated[int, Field(ge=2, le=64)],
        vmin: float,
        vmax: float,
        action_gap: Annotated[float, Field(ge=0, lt=1)],
        mean_weight: NonNegativeFloat,
        loss_knee: PositiveFloat | None,
        init_gain: PositiveFloat,
        init_spread: PositiveFloat | None,
    ) -> None:
        super().__init__(inputs, actions, atoms, init_gain)
        if vmin >= vmax:
            raise FoxrlError(f"head.vmin={vmin:g} must be below head.vmax={vmax:g}.")
        self.atoms, self.vmin, self.vmax, self.loss_knee = atoms, vmin, vmax, loss_knee
        self.action_gap, self.mean_weight = action_gap, mean_weight
        self.register_buffer("support", torch.linspace(vmin, vmax, atoms))
        if init_spread:
            # From a uniform start, most of the training would go into narrowing the distribution.
            bell = -(self.support / init_spread).square() / 2
            self.linear.bias.data.copy_(bell.clamp(min=_LOWEST_START_LOGIT).repeat(actions))

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1) @ self.support

    def quantile(self, outputs: Tensor, level: Tensor) -> Tensor:
        below = outputs.softmax(-1).cumsum(-1)[..., :-1] <= level[..., None]
        return self.support[below.sum(-1)]

    def loss(self, lesson: Lesson) -> tuple[Tensor, dict[str, Tensor]]:
        maths = kernels if lesson.online_t.is_cuda else losses
        reward = lesson.reward
        if self.action_gap:
            reward = reward + self.action_gap * losses.advantage(self.values(lesson.target_t), lesson.action)
        target = maths.c51_target(
            lesson.target_next, lesson.chooser_next, reward, lesson.discount, self.support, self.loss_knee
        )
        edge_mass = (target[:, 0] + target[:, -1]).mean()
        loss = maths.c51_loss(lesson.online_t, lesson.action, target, self.support, self.mean_weight)
        return loss, {"edge_mass": edge_mass}

    def summary(self) -> dict[str, Any]:
        return {"c51": True, "c51_n_atoms": self.atoms, "c51_vmin": self.vmin, "c51_vmax": self.vmax}

    def _compiled(self) -> CompiledC51:
        return CompiledC51(self)

    def device_code(self) -> DeviceCode:
        gap, knee = (self.vmax - self.vmin) / (self.atoms - 1), self.loss_knee or math.inf
        weight, bias = self._in_slots(self.linear.weight), self._in_slots(self.linear.bias[:, None])[..., 0]
        return DeviceCode(
            SOURCES / "head/c51.cuh",
            f"C51<{self.linear.in_features}, {self.actions}, {self.atoms}>",
            [dense_weights(weight, bias)],
            learning=SOURCES / "head/c51_learning.cuh",
            settings=(self.vmin, gap, self.action_gap, self.mean_weight, knee),
            metrics=("edge_mass",),
        )

    def _in_slots(self, rows: Tensor) -> Tensor:
        """[actions x atoms, C] to [actions, slots, C]: four runs of atoms, dealt out in pairs."""
        atoms = pad(rows.unflatten(0, (self.actions, -1)), (0, 0, 0, -self.atoms % 4))
        runs = atoms.unflatten(1, (4, -1))
        return pad(runs, (0, 0, 0, runs.shape[2] % 2)).unflatten(2, (-1, 2)).transpose(1, 2).flatten(1, 3)
