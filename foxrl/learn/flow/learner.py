"""Updates the actor and its critics: by cloning offline, and by FMQ online."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor

from foxrl.learn.flow import losses
from foxrl.learn.flow.network import FlowNetwork
from foxrl.learn.flow.replay import ChunkReplay, Chunks
from foxrl.learn.flow.search import best_of, one_step
from foxrl.learn.flow.settings import UpdateSettings
from foxrl.learn.graphed import Graphed
from foxrl.learn.state import learning_state, restore_learning

_METRICS = ("actor_loss", "critic_loss", "value", "disagreement")


class FlowLearner:
    """An update reads only tensors that stay where they are, so on a GPU it is one CUDA graph."""

    def __init__(
        self, network: FlowNetwork, replay: ChunkReplay, settings: UpdateSettings, reward_scale: float
    ) -> None:
        self.network, self._replay = network, replay
        self._settings, self._reward_scale = settings, reward_scale
        self.targets = deepcopy(network.critics).requires_grad_(False)
        device, batch = next(network.parameters()).device, settings.batch_size
        self.updates = {online: Graphed(partial(self._update, online), device) for online in (False, True)}
        self._generator = torch.Generator(device)
        self._picks = torch.zeros(batch, dtype=torch.long, device=device)
        self._uniform = torch.zeros(5, batch, 1, device=device)
        self._normal = torch.zeros(4 + settings.target_samples, batch, network.head.actions, device=device)
        self._schedule = torch.zeros(2, device=device)  # the learning rate, and the curriculum
        self._sums = torch.zeros(len(_METRICS), device=device)
        trainable = [weight for weight in network.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.Adam(
            trainable, self._schedule[0], fused=True, capturable=device.type == "cuda"
        )

    def learn(self, schedule: Tensor, key: int, online: bool) -> dict[str, float]:
        """An update for each row of `schedule`. Gives their mean metrics."""
        self._generator.manual_seed(key)
        self._sums.zero_()
        self.network.train()
        for row in schedule.to(self._schedule):
            self._schedule.copy_(row)
            self._picks.random_(generator=self._generator)
            self._uniform.uniform_(generator=self._generator)
            self._normal.normal_(generator=self._generator)
            self.updates[online]()
        self.network.eval()
        return dict(zip(_METRICS, (self._sums / len(schedule)).tolist(), strict=True))

    @property
    def name(self) -> str:
        return "graphs" if all(update.is_graph for update in self.updates.values()) else "torch"

    def state(self) -> dict[str, Any]:
        return learning_state(self._optimizer, network=self.network, targets=self.targets)

    def restore(self, state: Mapping[str, Any]) -> None:
        """Before the first update, whose graph holds the optimiser's addresses."""
        restore_learning(state, self._optimizer, network=self.network, targets=self.targets)

    def _update(self, online: bool) -> None:
        network, batch = self.network, self._replay.sample(self._picks)
        # Beyond an episode's end come actions that say nothing, so that the critics learn to ignore them.
        batch = batch._replace(actions=batch.actions.where(batch.in_episode, self._normal[3].clamp(-1, 1)))
        state, next_state = _at(network.encoder(batch.observations), batch.places)
        judged, next_judged = _at(network.critics.encode(batch.observations), batch.places)
        values = network.critics(judged, batch.actions[:, None])[..., 0]
        target = self._target(batch, next_state, next_judged, online)
        critic_loss = _mean_square(values - target, batch.has_target)
        actor_loss = self._actor_loss(batch, state, judged.detach(), online)

        self._optimizer.zero_grad()
        (actor_loss + critic_loss).backward()
        self._optimizer.step()
        with torch.no_grad():
            target_weights, live_weights = (
                list[Tensor](critics.parameters()) for critics in (self.targets, network.critics)
            )
            torch._foreach_lerp_(target_weights, live_weights, self._settings.tau)
            self._sums += torch.stack(
                [actor_loss, critic_loss, values.mean(), (values[0] - values[1]).abs().mean()]
            )

    @torch.no_grad()
    def _target(self, batch: Chunks, next_state: Tensor, next_judged: Tensor, online: bool) -> Tensor:
        combine: Any = torch.amin if online else torch.mean
        candidates = one_step(
            partial(self.network.head, next_state[:, None]), self._normal[4:].transpose(0, 1)
        )
        action = best_of(candidates, lambda actions: combine(self.network.critics(next_judged, actions), 0))
        _, features = _at(self.targets.encode(batch.observations), batch.places)
        value: Tensor = combine(self.targets(features, action[:, None]), 0)[:, 0]
        return batch.reward / self._reward_scale + batch.discount * value

    def _actor_loss(self, batch: Chunks, state: Tensor, judged: Tensor, online: bool) -> Tensor:
        network, settings, spread = self.network, self._settings, self._schedule[1]
        flow = partial(network.head, state)

        def cloning() -> Tensor:
            on, off = losses.cloning(
                flow, settings.loss, batch.actions, self._normal[:2], self._uniform[:4], spread
            )
            return _mean_square(on, batch.in_episode) + (spread > 0) * _mean_square(off, batch.in_episode)

        if not online:
            return cloning()
        r = self._uniform[4]
        errors = losses.guided(
            flow,
            partial(network.anchor.head, _at(network.anchor.encoder(batch.observations), batch.places)[0]),
            lambda actions: network.critics(judged, actions[:, None])[..., 0],
            self._normal[2].lerp(batch.actions, r),
            r,
            settings.eta,
            settings.beta * settings.adaptive_eta,
            settings.gradient_at == "anchor",
            settings.unit_gradient,
        )
        loss = _mean_square(errors, batch.in_episode)
        return loss + settings.online_cloning * cloning() if settings.online_cloning else loss


def _at(features: Tensor, places: Tensor) -> tuple[Tensor, ...]:
    """[..., B, window, F] to [..., B, F], for each of the two places."""
    return features.gather(-2, places[..., None].expand(*features.shape[:-2], -1, features.shape[-1])).unbind(
        -2
    )


def _mean_square(errors: Tensor, counts: Tensor) -> Tensor:
    return (errors.square() * counts).mean()
