import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Lesson
from foxrl.learn.dqn import losses
from foxrl.plugins.head.returns import Count, Gap, ReturnsHead, Tail


class Quantile(ReturnsHead):
    """Returns at fixed levels, so they need no support."""

    per_member = frozenset({"cvar", "kappa", "action_gap", "mean_weight", "init_gain", "init_spread"})
    shares: Tensor

    def __init__(
        self,
        inputs: int,
        actions: int,
        quantiles: Count,
        cvar: Tail,
        kappa: PositiveFloat,
        action_gap: Gap,
        mean_weight: NonNegativeFloat,
        init_gain: PositiveFloat,
        init_spread: NonNegativeFloat,
    ) -> None:
        super().__init__(inputs, actions, quantiles, cvar, action_gap, mean_weight, init_gain)
        self.quantiles, self.kappa, places = quantiles, kappa, torch.arange(quantiles)
        self.register_buffer("shares", (cvar * quantiles - places).clamp(0, 1) / (cvar * quantiles))
        bell = init_spread * torch.special.ndtri((places + 0.5) / quantiles)
        self.linear.bias.data.copy_(bell.repeat(actions))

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

    def device_code(self) -> DeviceCode:
        return self._code("Quantile", str(self.quantiles), (self.kappa,))
