"""Gradient steps of Q-learning on replayed sequences, for any plugin. The faster learners match it."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foxrl.baselines.teacher import Teacher
from foxrl.contracts.model import Lesson
from foxrl.learn.dqn.losses import margin_loss
from foxrl.learn.dqn.replay import SequenceBatch
from foxrl.learn.graphed import Graphed
from foxrl.learn.imitation import taught_actions
from foxrl.learn.network import Network
from foxrl.learn.state import learning_state, restore_learning
from foxrl.sim.rng import draws_of

_MARGIN = 0.05  # of the reward scale


class Learner:
    name = "torch"

    def __init__(
        self, network: Network, optimizer: str, double_q: bool, teacher: Teacher | None = None
    ) -> None:
        self.online, self.double_q, self._teacher = network, double_q, teacher
        self.target = deepcopy(network).requires_grad_(False).eval()
        self.average = deepcopy(self.target)  # the policy: single updates are too noisy to trust
        self.updates = self._first_update = self._noise_key = 0
        self._weights: list[Tensor] = list(network.parameters())
        self._average_weights: list[Tensor] = list(self.average.parameters())
        self.optimizer = {"adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[optimizer](
            self._weights, fused=True
        )
        # A graph reads and writes only tensors that stay where they are.
        device = self._weights[0].device
        self._draws, self._imitation_weight = torch.zeros(2, 1, device=device), torch.zeros((), device=device)
        self._batch: SequenceBatch | None = None
        self._results: dict[str, Tensor] = {}
        self._find_gradient = Graphed(self._gradient, device, can_repeat=True)

    def set_hyperparams(self, hyperparams: Any) -> None:
        """Takes its settings from a round's schedule."""
        self.optimizer.param_groups[0].update(
            lr=float(hyperparams.lr), weight_decay=float(hyperparams.weight_decay)
        )
        self._grad_clip, self._averaging = float(hyperparams.grad_clip), float(hyperparams.averaging)
        self._imitation_weight.fill_(float(hyperparams.imitation))
        self._target_every = int(hyperparams.target_every)
        self._noise_key, self._first_update = int(hyperparams.start_key), self.updates
        self._draw_noise()

    def loss(self, batch: SequenceBatch) -> tuple[Tensor, dict[str, Tensor]]:
        lesson = self._lesson(batch)
        losses, metrics = self.online.head.loss(lesson)
        if self._teacher:
            steps = batch.steps[:, : batch.action.shape[1]]
            taught = taught_actions(self._teacher, batch.observations).gather(1, steps).flatten()
            shortfall = margin_loss(self.online.means(lesson.online_t), taught, _MARGIN)
            losses = losses + self._imitation_weight * shortfall
        return (losses * batch.weight.flatten()).sum() / batch.weight.sum(), metrics

    def learn(self, batches: Iterator[SequenceBatch]) -> list[dict[str, Tensor]]:
        return [self.update(batch) for batch in batches]

    def update(self, batch: SequenceBatch) -> dict[str, Tensor]:
        if self._batch and self._find_gradient.is_graph:
            torch._foreach_copy_(list(self._batch), list(batch))
        else:
            self._batch = SequenceBatch(*(part.contiguous().clone() for part in batch))
        self._find_gradient()
        torch.nn.utils.clip_grad_value_(self._weights, self._grad_clip, foreach=True)
        self.optimizer.step()
        self.updates += 1
        self._draw_noise()
        with torch.no_grad():
            # A plain mean at first, so that the random start fades at once.
            torch._foreach_lerp_(self._average_weights, self._weights, max(self._averaging, 1 / self.updates))
        if self.updates % self._target_every == 0:
            self.target.load_state_dict(self.online.state_dict())
        return {name: value.clone() for name, value in self._results.items()}

    def _gradient(self) -> None:
        assert self._batch
        loss, metrics = self.loss(self._batch)
        self.optimizer.zero_grad()
        loss.backward()
        self._results = {name: value.detach() for name, value in ({"loss": loss} | metrics).items()}

    def averaged(self) -> Network:
        for average, online in zip(self.average.buffers(), self.online.buffers(), strict=True):
            average.copy_(online)
        return self.average

    def state(self) -> dict[str, Any]:
        return learning_state(self.optimizer, **self._networks) | {"updates": self.updates}

    def restore(self, state: Mapping[str, Any]) -> None:
        restore_learning(state, self.optimizer, **self._networks)
        self.updates = state["updates"]

    @property
    def _networks(self) -> dict[str, Network]:
        return {"online": self.online, "target": self.target, "average": self.average}

    def _draw_noise(self) -> None:
        """For the next update. Step 0 of its stream drew the round's starts."""
        if self.online.noise:
            draws = draws_of(self._noise_key, np.arange(2), self.updates - self._first_update + 1, 1, False)
            self._draws.copy_(torch.from_numpy(draws), non_blocking=True)

    def _scorers(self) -> list[Callable[[Tensor], Tensor]]:
        """Each network's head, with this update's noise."""
        networks = self.online, self.target
        if not self.online.noise:
            return [network.head for network in networks]
        return [
            partial(network.score, draw=draw) for network, draw in zip(networks, self._draws, strict=True)
        ]

    def _lesson(self, batch: SequenceBatch) -> Lesson:
        length = batch.action.shape[1]

        def now(features: Tensor) -> Tensor:
            return features[:, :length].flatten(0, 1)

        def following(features: Tensor) -> Tensor:
            return _at(features, batch.following).flatten(0, 1)

        online, target = self._scorers()
        of_online = _at(self.online.encoder(batch.observations), batch.steps)
        with torch.no_grad():
            of_target = _at(self.target.encoder(batch.observations), batch.steps)
            target_t, target_next = target(now(of_target)), target(following(of_target))
            chooser_next = online(following(of_online)) if self.double_q else target_next
        return Lesson(
            online_t=online(now(of_online)),
            target_t=target_t,
            target_next=target_next,
            chooser_next=chooser_next,
            action=batch.action.flatten(),
            reward=batch.reward.flatten(),
            discount=batch.discount.flatten(),
        )


def _at(features: Tensor, places: Tensor) -> Tensor:
    return features.gather(1, places[..., None].expand(-1, -1, features.shape[-1]))
