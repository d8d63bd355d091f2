"""A C51 head on the CPU's kernels. It learns from the logits of the action taken alone."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foxrl.kernels.cpu import c51 as kernels
from foxrl.learn.replay import Stretches


class CompiledC51:
    def __init__(self, head: Any) -> None:
        self._head, self._support = head, head.support.numpy()
        self._weight, self._bias = head.linear.weight, head.linear.bias

    def __getattr__(self, name: str) -> Any:
        return getattr(self._head, name)

    def __call__(self, features: Tensor) -> Tensor:
        """[N, D] to [N, actions, atoms], with N innermost in memory."""
        logits = torch.addmm(self._bias[:, None], self._weight, features.T)
        return logits.view(-1, len(self._support), len(features)).permute(2, 0, 1)

    def values(self, outputs: Tensor) -> Tensor:
        return torch.from_numpy(self._distributions(outputs)[0].T)

    def _distributions(self, outputs: Tensor) -> tuple[Any, Any, Any]:
        return kernels.distributions(np.ascontiguousarray(outputs.numpy().transpose(1, 2, 0)), self._support)

    def mean_loss(
        self, online: Tensor, target: Tensor, target_head: "CompiledC51", batch: Stretches, double_q: bool
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """`online` and `target` are the features at `batch.steps`, flattened to [rows, D]."""
        head, length, rows_a_stretch = self._head, batch.action.shape[1], batch.steps.shape[1]
        actions = batch.action.numpy().ravel()
        learnt = np.flatnonzero(batch.weight.numpy())
        learnt = learnt[np.argsort(actions[learnt], kind="stable")]
        action, rows = actions[learnt], learnt // length * rows_a_stretch + learnt % length
        following = rows + rows_a_stretch - length
        with torch.no_grad():
            values, chances, totals = target_head._distributions(target_head(target))
            chooser = self._distributions(self(online))[0] if double_q else values
        advantage = values[action, rows] - values.max(0)[rows]
        steps = kernels.Transitions(
            batch.reward.numpy().ravel()[learnt] + np.float32(head.action_gap) * advantage,
            batch.discount.numpy().ravel()[learnt],
            following,
            chooser.argmax(0)[following],
        )
        mass = np.zeros((head.atoms, len(rows)), np.float32)
        kernels.project(chances, totals, steps, self._support, float(head.loss_knee or math.inf), mass)
        ends = np.searchsorted(action, np.arange(head.actions + 1)).tolist()
        loss = _Loss.apply(online, self._weight, self._bias, head, torch.from_numpy(rows), ends, mass)
        return loss, {"edge_mass": torch.tensor((mass[0] + mass[-1]).sum() / len(rows))}


class _Loss(torch.autograd.Function):
    """`rows` are in the order of their actions, whose runs lie between `ends`."""

    @staticmethod
    def forward(
        context: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        head: Any,
        rows: Tensor,
        ends: list[int],
        mass: Any,
    ) -> Tensor:
        learnt, layers = features.index_select(0, rows), weight.view(head.actions, head.atoms, -1)
        logits, runs = torch.empty(mass.shape), [slice(*run) for run in pairwise(ends)]
        for layer, offset, run in zip(layers, bias.view(head.actions, -1, 1), runs, strict=True):
            torch.addmm(offset, layer, learnt[run].T, out=logits[:, run])
        loss, slopes = kernels.mean_loss(logits.numpy(), mass, head.support.numpy(), head.mean_weight)
        context.kept = features.shape, rows, runs, learnt, layers, torch.from_numpy(slopes)
        return torch.tensor(loss)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        shape, rows, runs, learnt, layers, slopes = context.kept
        parts = (slopes * upstream[0]).split([run.stop - run.start for run in runs], 1)
        d_learnt = torch.cat([own.T @ layer for own, layer in zip(parts, layers, strict=True)])
        return (
            torch.zeros(shape).index_copy_(0, rows, d_learnt),
            torch.cat([own @ learnt[run] for own, run in zip(parts, runs, strict=True)]),
            torch.cat([own.sum(1) for own in parts]),
            *[None] * 4,
        )
