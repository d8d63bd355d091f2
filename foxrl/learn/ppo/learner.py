"""Learns from one round's episodes, in minibatches of whole ones, so that any encoder has its context."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from foxrl.baselines.teacher import Teacher
from foxrl.learn.engines.base import Experience, Results
from foxrl.learn.graphed import Graphed
from foxrl.learn.imitation import taught_actions
from foxrl.learn.network import Network
from foxrl.learn.ppo import losses
from foxrl.learn.ppo.settings import PpoSettings
from foxrl.learn.state import learning_state, restore_learning

METRICS = ("actor_loss", "critic_loss", "entropy")


class Rates(NamedTuple):
    """What changes from round to round."""

    lr: float
    entropy: float
    imitation: float


class _Round(NamedTuple):
    """[episodes, steps, ...]"""

    observations: Tensor
    actions: Tensor
    played: Tensor
    log_chances: Tensor  # of those actions, when they were taken
    advantages: Tensor
    returns: Tensor


def minibatches_of(settings: PpoSettings, key: int) -> Tensor:
    """[updates, episodes]"""
    generator = torch.Generator().manual_seed(key)
    orders = [
        torch.randperm(settings.episodes_per_round, generator=generator) for _ in range(settings.epochs)
    ]
    return torch.cat(orders).view(settings.epochs * settings.minibatches, -1)


class PpoLearner:
    """The critic is a linear layer on the policy's encoder. It is no part of the stored policy."""

    def __init__(self, network: Network, settings: PpoSettings, teacher: Teacher | None) -> None:
        self.network, self._settings, self._teacher = network, settings, teacher
        device = self._device = next(network.parameters()).device
        self.critic = nn.Linear(network.encoder.width, 1).to(device)
        for weight in self.critic.parameters():
            nn.init.zeros_(weight)
        self._weights = [*network.parameters(), *self.critic.parameters()]
        self._rates = torch.zeros(len(Rates._fields), device=device)
        self._sums = torch.zeros(len(METRICS), device=device)
        self._picks = torch.arange(settings.episodes_per_round // settings.minibatches, device=device)
        self._round: _Round | None = None
        self.update = Graphed(self._update, device)
        self._optimizer = torch.optim.AdamW(
            self._weights,
            self._rates[0],
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=self.update.is_graph,
        )

    def learn(
        self, experience: Experience, results: Results, gamma: float, rates: Rates, key: int
    ) -> dict[str, float]:
        """The rewards are scaled. It gives the mean metrics of its updates."""
        self._take_in(experience, results, gamma)
        self._rates.copy_(torch.tensor(rates))
        self._sums.zero_()
        minibatches = minibatches_of(self._settings, key).to(self._device)
        self.network.train()
        for picks in minibatches:
            self._picks.copy_(picks)
            self.update()
        self.network.eval()
        return dict(zip(METRICS, (self._sums / len(minibatches)).tolist(), strict=True))

    def tensors(self) -> list[list[Tensor]]:
        """The weights, their two moments and their counts of updates, for kernels that learn in its place."""
        for weight in self._weights:
            zeros = {"exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
            self._optimizer.state.setdefault(weight, zeros | {"step": weight.new_zeros(())})
        states = [self._optimizer.state[weight] for weight in self._weights]
        return [self._weights, *([own[name] for own in states] for name in ("exp_avg", "exp_avg_sq", "step"))]

    def state(self) -> dict[str, Any]:
        return learning_state(self._optimizer, network=self.network, critic=self.critic)

    def restore(self, state: Mapping[str, Any]) -> None:
        """Before the first update, whose graph holds the optimiser's addresses."""
        restore_learning(state, self._optimizer, network=self.network, critic=self.critic)

    def _assess(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The log chances of all actions, and the values."""
        features = self.network.encoder(observations)
        return self.network.head(features)[..., 0].log_softmax(-1), self.critic(features)[..., 0]

    @torch.no_grad()
    def _take_in(self, experience: Experience, results: Results, gamma: float) -> None:
        lengths, cut_short = (
            torch.tensor(array, device=self._device)[:, None]
            for array in (results.lengths, results.cut_short)
        )
        steps = torch.arange(experience.rewards.shape[1], device=self._device)
        played, actions = steps < lengths, experience.actions.long()
        log_chances, values = self._assess(experience.observations)
        values = values * (steps < lengths + cut_short)
        gains = losses.advantages(experience.rewards, values, played, gamma, self._settings.gae_lambda)
        centred = (gains - gains.sum() / played.sum()) * played
        standardised = centred / ((centred.square().sum() / played.sum()).sqrt() + 1e-8)
        latest = _Round(
            experience.observations, actions, played, _of(log_chances, actions), standardised, gains + values
        )
        self._round = self._round or _Round._make(map(torch.empty_like, latest))
        for kept, new in zip(self._round, latest, strict=True):
            kept.copy_(new)

    def _minibatch(self) -> _Round:
        """Without a graph or a memory, it can leave out the steps after each episode's end."""
        assert self._round
        if self.update.is_graph or self.network.encoder.context > 1:
            return _Round._make(part[self._picks] for part in self._round)
        picks, steps = self._round.played[self._picks].nonzero(as_tuple=True)
        places = self._picks[picks] * self._round.played.shape[1] + steps
        return _Round._make(part.flatten(0, 1).index_select(0, places)[:, None] for part in self._round)

    def _update(self) -> None:
        settings, batch = self._settings, self._minibatch()
        _, entropy_weight, imitation = self._rates

        def mean(terms: Tensor) -> Tensor:
            return (terms * batch.played).sum() / batch.played.sum()

        log_chances, values = self._assess(batch.observations)
        taken = _of(log_chances, batch.actions)
        actor_loss = mean(losses.clipped_surrogate(taken, batch.log_chances, batch.advantages, settings.clip))
        critic_loss = mean((values - batch.returns).square())
        entropy = -mean((log_chances.exp() * log_chances).sum(-1))
        loss = actor_loss + settings.value_weight * critic_loss - entropy_weight * entropy
        if self._teacher:
            loss = loss - imitation * mean(
                _of(log_chances, taught_actions(self._teacher, batch.observations))
            )

        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, settings.grad_clip, foreach=True)
        self._optimizer.step()
        self._sums += torch.stack([actor_loss, critic_loss, entropy]).detach()


def _of(log_chances: Tensor, actions: Tensor) -> Tensor:
    return log_chances.gather(-1, actions[..., None])[..., 0]
