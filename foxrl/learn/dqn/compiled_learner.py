"""Gradient steps without autograd. Reference: learn/dqn/learner.py."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.kernels.cpu import optimiser
from foxrl.kernels.cpu.maths import Floats, allocating
from foxrl.learn.compiled.parts import CompiledEncoder, CompiledHead, Transitions, numpy_threads
from foxrl.learn.dqn.kill_criteria import flat_weights
from foxrl.learn.dqn.replay import SequenceBatch
from foxrl.learn.network import Network

_MOST_AHEAD = 32  # updates
_MOST_ACTIONS = 256  # the replay keeps each in a byte


class _PreparedBatch(NamedTuple):
    observations: Floats  # [T, B, C]
    rows: NDArray[Any]  # of those, for each transition
    steps: Transitions
    targets: Floats


class CompiledLearner:
    name = "compiled"

    def __init__(self, network: Network, optimizer: str, double_q: bool, threads: int = 1) -> None:
        self.online, self.double_q, self._is_adam = network, double_q, optimizer == "adamw"
        self.target, self.average = (deepcopy(network).requires_grad_(False).eval() for _ in range(2))
        self._online, self._target, self._average = map(_end_to_end, (self.online, self.target, self.average))
        self._moments = np.zeros((2, len(self._online)), np.float32)
        self._names = [name.split(".", 1) for name, _ in network.named_parameters()]
        self._encoder: CompiledEncoder = network.encoder._compiled()
        self._target_encoder: CompiledEncoder = self.target.encoder._compiled()
        self._head: CompiledHead = network.head._compiled()
        self._target_head: CompiledHead = self.target.head._compiled()
        self._works_ahead = threads > 1 and not double_q
        self.updates = 0

    def set_hyperparams(self, hyperparams: Any) -> None:
        """Takes its settings from a round's schedule."""
        self._rates = float(hyperparams.lr), float(hyperparams.weight_decay), float(hyperparams.grad_clip)
        self._averaging, self._target_every = float(hyperparams.averaging), int(hyperparams.target_every)

    def warm_up(self, batch: SequenceBatch) -> None:
        """Compiles the kernels, and changes no weight."""
        gradient = self.gradient(batch)[0]
        optimiser.step(gradient, gradient, self._moments.copy(), gradient, True, 1, 0.0, 0.0, 0.0, 0.0)

    def gradient(self, batch: SequenceBatch) -> tuple[Floats, dict[str, float]]:
        return self._gradient(self._lesson(batch))

    def learn(self, batches: Iterator[SequenceBatch]) -> list[dict[str, float]]:
        """Until the target network next changes, a second thread can work out the targets ahead."""
        history: list[dict[str, float]] = []
        with numpy_threads(1) as helper:
            lessons_of: Any = helper.map if self._works_ahead else map
            while group := list(islice(batches, min(self._until_copy(), _MOST_AHEAD))):
                history += map(self._update, lessons_of(self._lesson, group))
        return history

    def _until_copy(self) -> int:
        return self._target_every - self.updates % self._target_every

    def _lesson(self, batch: SequenceBatch) -> _PreparedBatch:
        observations, places, *of_steps = (part.numpy() for part in batch)
        observations, rows = observations.transpose(1, 0, 2), np.empty(places.size, np.int64)
        steps = Transitions(*_transitions(places, *of_steps, rows))
        choosing = None
        if self.double_q:
            choosing = self._head.values(self._encoder.encode(observations, rows[steps.following]))
        targets = self._target_head.targets(self._target_encoder.encode(observations, rows), steps, choosing)
        return _PreparedBatch(observations, rows[steps.now], steps, targets)

    def _gradient(self, lesson: _PreparedBatch) -> tuple[Floats, dict[str, float]]:
        features = self._encoder.encode(lesson.observations, lesson.rows)
        metrics, head_gradients, d_features = self._head.learn(features, lesson.steps, lesson.targets)
        gradients = {"encoder": self._encoder.backward(d_features), "head": head_gradients}
        return np.concatenate([gradients[slot][name] for slot, name in self._names], None), metrics

    def _update(self, lesson: _PreparedBatch) -> dict[str, float]:
        gradient, metrics = self._gradient(lesson)
        self.updates += 1
        terms = self._is_adam, self.updates, *self._rates, max(self._averaging, 1 / self.updates)
        optimiser.step(self._online, gradient, self._moments, self._average, *terms)
        if self.updates % self._target_every == 0:
            self._target[:] = self._online
        return metrics

    def averaged(self) -> Network:
        return self.average

    def state(self) -> dict[str, Any]:
        return {name: tensor.clone() for name, tensor in self._arrays.items()} | {"updates": self.updates}

    def restore(self, state: Mapping[str, Any]) -> None:
        for name, tensor in self._arrays.items():
            tensor.copy_(state[name])
        self.updates = state["updates"]

    @property
    def _arrays(self) -> dict[str, torch.Tensor]:
        arrays = {
            "online": self._online,
            "target": self._target,
            "average": self._average,
            "moments": self._moments,
        }
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


@allocating
def _transitions(
    places: Any, following: Any, actions: Any, rewards: Any, discounts: Any, weights: Any, rows: Any
) -> Any:
    """Those that count. It fills `rows` with each place's row among the time-major observations."""
    (sequences, length), span = actions.shape, places.shape[1]
    ends = np.zeros(_MOST_ACTIONS + 1, np.int64)
    for sequence in range(sequences):
        for step in range(span):
            rows[sequence * span + step] = places[sequence, step] * sequences + sequence
        for step in range(length):
            ends[actions[sequence, step] + 1] += weights[sequence, step] > 0
    for choice in range(_MOST_ACTIONS):
        ends[choice + 1] += ends[choice]
    integers, floats = np.empty((3, ends[-1]), np.int64), np.empty((2, ends[-1]), np.float32)
    for sequence in range(sequences):
        for step in range(length):
            if weights[sequence, step] > 0:
                action, now = actions[sequence, step], sequence * span + step
                at = ends[action]
                integers[0, at], integers[1, at], integers[2, at] = (
                    action,
                    now,
                    now - step + following[sequence, step],
                )
                floats[0, at], floats[1, at] = rewards[sequence, step], discounts[sequence, step]
                ends[action] += 1
    return integers[0], floats[0], floats[1], integers[1], integers[2]


def _end_to_end(network: Network) -> Floats:
    """Moves the weights into one array."""
    weights = flat_weights(network)
    torch.nn.utils.vector_to_parameters(weights, network.parameters())
    return weights.numpy()
