"""Moves a network towards some labels: in torch, or in the kernels of fitting.cu."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from foxrl.kernels.driver import Gpu
from foxrl.learn.all_actions.labels import Labels
from foxrl.learn.all_actions.losses import cloning, mirror_descent
from foxrl.learn.all_actions.settings import AllActionsSettings
from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.device import on_device
from foxrl.learn.graphed import Graphed
from foxrl.learn.network import Network
from foxrl.learn.policy_kernels import UPDATE, PolicyKernels, can_learn_in_kernels, policy_source
from foxrl.sim.rng import below

_FINAL_LR_SHARE = 0.02
_STATES_AT_ONCE = 1 << 16
_TIMES_THE_UPDATES_TO_CLONE = 6


class Fitter:
    """One that `clones` learns to take a best action. With a `gpu`, it may use the kernels."""

    def __init__(
        self, network: Network, settings: AllActionsSettings, clones: bool, gpu: Gpu | None, float32: bool
    ) -> None:
        self.network, self._clones = network, clones
        self._updates = settings.updates_per_round * (_TIMES_THE_UPDATES_TO_CLONE if clones else 1)
        kernels = None
        if gpu and can_learn_in_kernels(network):
            parts = nn.ModuleList([network])
            kernels = PolicyKernels(gpu, policy_source("fitting.cu", parts, float32, CLONES=clones), parts)
        self.learner: TorchUpdates | FusedUpdates = (
            FusedUpdates(network, settings, self._updates, kernels)
            if kernels and kernels.fits
            else TorchUpdates(network, settings, clones)
        )

    def fit(self, labels: Sequence[Labels], lr: float, key: int) -> float:
        """With a fresh optimiser. Gives the mean loss."""
        if not len(table := self._table(labels)):
            return 0.0
        rates = lr * np.linspace(1, _FINAL_LR_SHARE, self._updates)
        if not math.isfinite(total := self.learner.run(table, rates.tolist(), key)):
            raise Diverged("the loss")
        return total / self._updates

    @torch.no_grad()
    def _table(self, labels: Sequence[Labels]) -> Tensor:
        """All side by side with the present logits, so that a batch is one gather."""
        network, device = self.network, next(self.network.parameters()).device
        steps, width = labels[0].observations.shape[1], network.inputs + 2 * network.head.actions + 1
        counts = [len(part.observations) for part in labels]
        table = torch.empty((sum(counts), steps, width), device=device)
        for part, rows in zip(labels, table.split_with_sizes(counts), strict=True):
            observations, advantages, is_labelled = part.to(device)
            old = advantages  # which a clone does not read
            if not self._clones:
                pieces = observations.split(-(-_STATES_AT_ONCE // steps))
                old = torch.cat([network.head.values(network(some)) for some in pieces])
            torch.cat([observations, old, advantages, is_labelled[..., None].float()], -1, out=rows)
        return table


class TorchUpdates:
    """On a GPU, each is one CUDA graph."""

    def __init__(self, network: Network, settings: AllActionsSettings, clones: bool) -> None:
        self._network, self._settings, self._clones = network, settings, clones
        device = self._device = next(network.parameters()).device
        self._lr, self._total = torch.zeros((), device=device), torch.zeros((), device=device)
        self._batch = torch.empty(0, device=device)
        self._update = Graphed(self._step, device)
        self._optimizer = torch.optim.AdamW(
            network.parameters(),
            self._lr,
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=self._update.is_graph,
        )

    @property
    def name(self) -> str:
        return "graphs" if self._update.is_graph else "torch"

    def run(self, table: Tensor, rates: Sequence[float], key: int) -> float:
        """Gives the sum of the losses."""
        batches = below(key, len(table), len(rates), max(self._settings.batch_size // table.shape[1], 1))
        moments = (part for own in self._optimizer.state.values() for part in own.values())
        for tensor in (self._total, *moments):
            tensor.zero_()
        self._network.train()
        for batch, rate in zip(on_device(batches, self._device), rates, strict=True):
            torch.index_select(table, 0, batch, out=self._batch)
            self._lr.fill_(rate)
            self._update()
        self._network.eval()
        return float(self._total)

    def _step(self) -> None:
        network, settings, actions = self._network, self._settings, self._network.head.actions
        observations, old, advantages, counts = self._batch.split([network.inputs, actions, actions, 1], -1)
        logits = network.head.values(network(observations))
        losses = (
            cloning(logits, advantages)
            if self._clones
            else mirror_descent(logits, old, advantages, settings.step, settings.kept)
        )
        loss = (losses * counts[..., 0]).sum() / counts.sum()
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        self._total += loss.detach()


class FusedUpdates:
    """All of a fit are one CUDA graph."""

    name = "fused"

    def __init__(
        self, network: Network, settings: AllActionsSettings, updates: int, kernels: PolicyKernels
    ) -> None:
        self._weights, self._kernels, gpu = list(network.parameters()), kernels, kernels.gpu
        self._planned = np.zeros(updates, UPDATE)
        self._planned["count"], self._planned["weight_decay"] = 1 + np.arange(updates), settings.weight_decay
        self._updates = on_device(self._planned, gpu.device)
        self._table = torch.zeros(3, dtype=torch.int64, device=gpu.device)  # `Table` of fitting.cu
        terms = self._table, settings.batch_size, float(settings.step), float(settings.kept)
        self._replay: Callable[[], None] = gpu.graph(
            partial(kernels.queue_updates, self._updates, settings.batch_size, *terms)
        )

    def run(self, table: Tensor, rates: Sequence[float], key: int) -> float:
        kernels, state = self._kernels, self._kernels.state
        self._planned["lr"] = rates
        self._updates.copy_(on_device(self._planned, table.device))
        self._table.copy_(torch.tensor([table.data_ptr(), len(table), key]))
        kernels.load(state.weights[0], self._weights)
        state.first_moments.zero_()
        state.second_moments.zero_()
        self._replay()
        kernels.store(state.weights[0], self._weights)
        return float(state.metrics[0, 0])
