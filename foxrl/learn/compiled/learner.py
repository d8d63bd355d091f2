"""Gradient steps without autograd. Reference: learn/learner.py."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch

from foxrl.kernels.cpu import optimiser
from foxrl.kernels.cpu.maths import Floats
from foxrl.learn.compiled.parts import EncoderLearner, HeadLearner, Transitions
from foxrl.learn.network import Network, declares
from foxrl.learn.replay import Stretches
from foxrl.learn.rounds.base import OptimizerName


def can_compile(network: Network) -> bool:
    return network.is_cpu_float32 and all(
        declares(own, "_cpu_learner") for own in (network.encoder, network.head)
    )


class CompiledLearner:
    name = "compiled"

    def __init__(self, network: Network, optimizer: OptimizerName, double_q: bool) -> None:
        self.online, self.double_q, self._is_adam = network, double_q, optimizer == "adamw"
        self.target, self.average = (deepcopy(network).requires_grad_(False).eval() for _ in range(2))
        self._online, self._target, self._average = map(_end_to_end, (self.online, self.target, self.average))
        self._moments = np.zeros((2, len(self._online)), np.float32)
        self._names = [name.split(".", 1) for name, _ in network.named_parameters()]
        self._encoders: list[EncoderLearner] = [own.encoder._cpu_learner() for own in (network, self.target)]
        self._heads: list[HeadLearner] = [own.head._cpu_learner() for own in (network, self.target)]
        self.updates = 0

    def follow(self, today: Any) -> None:
        """Takes its settings from a round's agenda."""
        self._rates = float(today.lr), float(today.weight_decay), float(today.grad_clip)
        self._averaging, self._target_every = float(today.averaging), int(today.target_every)

    def warm_up(self, batch: Stretches) -> None:
        """Compiles the kernels, and changes no weight."""
        gradient = self.gradient(batch)[0]
        optimiser.step(gradient, gradient, self._moments.copy(), gradient, True, 1, 0.0, 0.0, 0.0, 0.0)

    def gradient(self, batch: Stretches) -> tuple[Floats, dict[str, float]]:
        observations, places, actions, rewards, discounts, weights = (part.numpy() for part in batch)
        (stretches, length), (encoder, target_encoder) = actions.shape, self._encoders
        observations, rows = (
            observations.transpose(1, 0, 2),
            (places * stretches + np.arange(stretches)[:, None]).ravel(),
        )
        learnt = np.flatnonzero(weights)
        learnt = learnt[np.argsort(actions.take(learnt), kind="stable")]
        ahead = places.shape[1] - length
        now = learnt + learnt // length * ahead
        steps = Transitions(
            actions.take(learnt), rewards.take(learnt), discounts.take(learnt), now, now + ahead
        )

        target_features = target_encoder.encode(observations, rows)
        choosing = encoder.encode(observations, rows[steps.following]) if self.double_q else None
        features = encoder.encode(observations, rows[now])
        metrics, of_head, d_features = self._heads[0].learn(
            features, self._heads[1], target_features, choosing, steps
        )
        gradients = {"encoder": encoder.backward(d_features), "head": of_head}
        return np.concatenate([gradients[slot][name] for slot, name in self._names], None), metrics

    def update(self, batch: Stretches) -> dict[str, float]:
        gradient, metrics = self.gradient(batch)
        self.updates += 1
        averaging = max(self._averaging, 1 / self.updates)
        optimiser.step(
            self._online,
            gradient,
            self._moments,
            self._average,
            self._is_adam,
            self.updates,
            *self._rates,
            averaging,
        )
        if self.updates % self._target_every == 0:
            self._target[:] = self._online
        return metrics

    def averaged(self) -> Network:
        return self.average


def _end_to_end(network: Network) -> Floats:
    """Moves the weights into one array."""
    weights = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    torch.nn.utils.vector_to_parameters(weights, network.parameters())
    return weights.numpy()
