"""Gradient steps without autograd. Reference: learn/dqn/learner.py."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.baselines.teacher import Teacher
from foxrl.learn.compiled import NETWORKS, CompiledNetwork, Floats
from foxrl.learn.dqn.replay import SequenceBatch
from foxrl.learn.network import Network
from foxrl.native.library import address

_MOST_AHEAD = 32  # updates
_BATCH = NETWORKS.declared.struct("SequenceBatch")


class _PreparedBatch(NamedTuple):
    batch: NDArray[Any]  # of `_BATCH`
    arrays: list[NDArray[Any]]  # that it points to
    targets: Floats


class CompiledLearner:
    name = "compiled"

    def __init__(
        self,
        network: Network,
        optimizer: str,
        double_q: bool,
        teacher: Teacher | None = None,
        threads: int = 1,
    ) -> None:
        self.online, self.double_q, self._teacher = network, double_q, teacher
        self.target, self.average = (deepcopy(network).requires_grad_(False).eval() for _ in range(2))
        self._online, self._target, self._average = map(_sharing, (self.online, self.target, self.average))
        self._moments = np.zeros((2, len(self._online.weights)), np.float32)
        self._is_adam, self._works_ahead = optimizer == "adamw", threads > 1 and not double_q
        self._metric_names = ("loss", *network.head.device_code().metrics)
        self.updates = 0

    def set_hyperparams(self, hyperparams: Any) -> None:
        """Takes its settings from a round's schedule."""
        self._rates = float(hyperparams.lr), float(hyperparams.weight_decay), float(hyperparams.grad_clip)
        self._averaging, self._target_every = float(hyperparams.averaging), int(hyperparams.target_every)
        self._imitation = float(hyperparams.imitation)

    def gradient(self, batch: SequenceBatch, imitation: float = 0) -> tuple[Floats, dict[str, float]]:
        return self._gradient(self._prepared(batch), imitation)

    def learn(self, batches: Iterator[SequenceBatch]) -> list[dict[str, float]]:
        """Until the target network next changes, a second thread can work out the targets ahead."""
        history: list[dict[str, float]] = []
        with ThreadPoolExecutor(1) as helper:
            prepare_all: Any = helper.map if self._works_ahead else map
            while group := list(islice(batches, min(self._until_copy(), _MOST_AHEAD))):
                history += map(self._update, prepare_all(self._prepared, group))
        return history

    def _until_copy(self) -> int:
        return self._target_every - self.updates % self._target_every

    def _prepared(self, batch: SequenceBatch) -> _PreparedBatch:
        arrays = [np.ascontiguousarray(part.numpy()) for part in batch]
        sizes = *batch.observations.shape[:2], batch.steps.shape[1], batch.action.shape[1]
        record = np.array([(*map(address, arrays), *sizes)], _BATCH)
        targets = np.empty((self._target.outputs, batch.action.numel()), np.float32)
        self._target.call("batch_targets", self._online.weights if self.double_q else 0, record, targets)
        return _PreparedBatch(record, arrays, targets)

    def _gradient(self, prepared: _PreparedBatch, imitation: float) -> tuple[Floats, dict[str, float]]:
        gradient, means = np.zeros_like(self._online.weights), np.zeros(2)
        taught = self._teacher.actions(prepared.arrays[0]) if self._teacher and imitation else 0
        self._online.call(
            "batch_gradient", prepared.batch, prepared.targets, taught, float(imitation), gradient, means
        )
        return gradient, dict(zip(self._metric_names, means.tolist(), strict=False))

    def _update(self, prepared: _PreparedBatch) -> dict[str, float]:
        gradient, metrics = self._gradient(prepared, self._imitation)
        self.updates += 1
        weights = self._online.weights
        terms = self._is_adam, self.updates, *self._rates, max(self._averaging, 1 / self.updates)
        NETWORKS.call(
            "optimise", weights, gradient, self._moments, self._average.weights, len(weights), *terms
        )
        if self.updates % self._target_every == 0:
            self._target.weights[:] = weights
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
        networks = {"online": self._online, "target": self._target, "average": self._average}
        arrays = {name: network.weights for name, network in networks.items()} | {"moments": self._moments}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _sharing(network: Network) -> CompiledNetwork:
    """The torch network's weights move into the compiled one's array."""
    compiled = CompiledNetwork(network)
    torch.nn.utils.vector_to_parameters(torch.from_numpy(compiled.weights), network.parameters())
    return compiled
