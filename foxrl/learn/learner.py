"""Gradient steps of Q-learning on replayed stretches."""

from copy import deepcopy
from typing import Literal

import torch
from torch import Tensor

from foxrl.learn.agent import Teacher
from foxrl.learn.losses import margin_loss
from foxrl.learn.network import Network
from foxrl.learn.replay import Stretches
from foxrl.slots import Lesson

OptimizerName = Literal["adamw", "sgd"]
_MARGIN = 0.05  # of the reward scale


class Learner:
    def __init__(
        self,
        network: Network,
        optimizer: OptimizerName,
        lr: float,
        weight_decay: float,
        grad_clip: float,
        double_q: bool,
        averaging: float,
    ) -> None:
        self.online = network
        self.target = deepcopy(network).requires_grad_(False).eval()
        self.average = deepcopy(self.target)  # the policy: single updates are too noisy to trust
        self.grad_clip, self.double_q, self.averaging = grad_clip, double_q, averaging
        self.updates = 0
        self._weights: list[Tensor] = list(network.parameters())
        self._average_weights: list[Tensor] = list(self.average.parameters())
        kind = {"adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[optimizer]
        self.optimizer = kind(self._weights, lr=lr, weight_decay=weight_decay, fused=True)

    def warm_up(self, batch: Stretches) -> None:
        """Compiles whatever the loss needs, and changes no weight."""
        self.online.head.loss(self._lesson(batch))[0].sum().backward()

    def update(
        self, batch: Stretches, teacher: Teacher | None = None, imitation: float = 0
    ) -> dict[str, Tensor]:
        lesson = self._lesson(batch)
        losses, metrics = self.online.head.loss(lesson)
        if teacher and imitation:
            taught = teacher(batch.observations).gather(1, batch.steps[:, : batch.action.shape[1]]).flatten()
            losses = losses + imitation * margin_loss(
                self.online.head.values(lesson.online_t), taught, _MARGIN
            )
        loss = (losses * batch.weight.flatten()).sum() / batch.weight.sum()
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_value_(self._weights, self.grad_clip, foreach=True)
        self.optimizer.step()
        self.updates += 1
        with torch.no_grad():
            # A plain mean at first, so that the random start fades at once.
            torch._foreach_lerp_(self._average_weights, self._weights, max(self.averaging, 1 / self.updates))
        return {"loss": loss.detach()} | metrics

    def copy_target(self) -> None:
        self.target.load_state_dict(self.online.state_dict())

    def averaged(self) -> Network:
        for average, online in zip(self.average.buffers(), self.online.buffers(), strict=True):
            average.copy_(online)
        return self.average

    def _lesson(self, batch: Stretches) -> Lesson:
        length = batch.action.shape[1]

        def now_and_next(network: Network) -> tuple[Tensor, Tensor]:
            features = network.encoder(batch.observations)
            features = features.gather(1, batch.steps[..., None].expand(-1, -1, features.shape[-1]))
            return features[:, :length].flatten(0, 1), features[:, -length:].flatten(0, 1)

        online_t, online_next = now_and_next(self.online)
        with torch.no_grad():
            target_t, target_next = map(self.target.head, now_and_next(self.target))
            chooser_next = self.online.head(online_next) if self.double_q else target_next
        return Lesson(
            online_t=self.online.head(online_t),
            target_t=target_t,
            target_next=target_next,
            chooser_next=chooser_next,
            action=batch.action.flatten(),
            reward=batch.reward.flatten(),
            discount=batch.discount.flatten(),
        )
