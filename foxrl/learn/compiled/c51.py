"""Reference: plugins/head/c51.py."""

import math
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from foxrl.kernels.cpu import c51 as kernels
from foxrl.kernels.cpu.maths import Floats
from foxrl.learn.compiled.parts import Learnt, Transitions, arrays_of


class _C51:
    def __init__(self, head: Any) -> None:
        self._head, self._support = head, head.support.numpy()
        self._weight, self._bias = (
            own.reshape(head.actions, head.atoms, -1) for own in arrays_of(head).values()
        )

    def _logits(self, features: Floats) -> Floats:
        """[actions, atoms, rows]"""
        logits = self._weight.reshape(self._bias.size, -1) @ features.T
        kernels.add_bias(logits, self._bias.ravel())
        return logits.reshape(len(self._weight), -1, len(features))


class C51Player(_C51):
    """Its outputs have the head's shape, with the rows innermost in memory."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._head, name)

    def __call__(self, features: Tensor) -> Tensor:
        return torch.from_numpy(self._logits(features.numpy()).transpose(2, 0, 1))

    def values(self, outputs: Tensor) -> Tensor:
        logits = np.ascontiguousarray(outputs.numpy().transpose(1, 2, 0))
        return torch.from_numpy(kernels.means(logits, self._support).T.copy())


class C51Learner(_C51):
    """The online network's logits are worked out for the action taken alone."""

    def learn(
        self,
        features: Floats,
        target: Self,
        target_features: Floats,
        choosing: Floats | None,
        steps: Transitions,
    ) -> Learnt:
        head, mass = self._head, self._mass(target._logits(target_features), choosing, steps)
        ends = steps.action.searchsorted(np.arange(head.actions + 1))
        runs = [slice(*run) for run in pairwise(ends.tolist())]
        logits, d_features, d_weight = (
            np.empty_like(mass),
            np.empty(features.shape, np.float32),
            np.empty_like(self._weight),
        )
        for action, run in enumerate(runs):
            np.matmul(self._weight[action], features[run].T, out=logits[:, run])
        loss, d_bias = kernels.mean_loss(
            logits, self._bias[..., 0], ends, mass, self._support, head.mean_weight
        )
        slopes = logits
        for action, run in enumerate(runs):
            np.matmul(slopes[:, run], features[run], out=d_weight[action])
            np.matmul(slopes[:, run].T, self._weight[action], out=d_features[run])
        metrics = {"loss": loss, "edge_mass": float((mass[0] + mass[-1]).sum()) / len(features)}
        return Learnt(metrics, {"linear.weight": d_weight, "linear.bias": d_bias}, d_features)

    def _mass(self, target_logits: Floats, choosing: Floats | None, steps: Transitions) -> Floats:
        values, totals = kernels.to_chances(target_logits, self._support)
        chooser = (
            values.take(steps.following, 1)
            if choosing is None
            else kernels.means(self._logits(choosing), self._support)
        )
        advantage = values[steps.action, steps.now] - values.max(0).take(steps.now)
        reward, knee = steps.reward + self._head.action_gap * advantage, self._head.loss_knee or math.inf
        best = chooser.argmax(0)
        shares = 1 / totals[best, steps.following]
        return kernels.project(
            target_logits, best, steps.following, shares, reward, steps.discount, self._support, knee
        )
