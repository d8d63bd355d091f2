"""Moves a network towards some labels. On a GPU, each update is one CUDA graph."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from foxrl.learn.all_actions.labels import Labels
from foxrl.learn.all_actions.settings import AllActionsSettings
from foxrl.learn.engines.base import Diverged
from foxrl.learn.graphed import Graphed
from foxrl.learn.network import Network

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]  # of the logits, those before the fit, and the advantages

_FINAL_LR_SHARE = 0.02
_STATES_AT_ONCE = 1 << 16


class Fitter:
    def __init__(self, network: Network, settings: AllActionsSettings, loss: Loss) -> None:
        self._network, self._settings, self._loss = network, settings, loss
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

    def fit(self, labels: Sequence[Labels], updates: int, lr: float, key: int) -> float:
        """With a fresh optimiser. Gives the mean loss."""
        table = self._table(labels)
        if not len(table):
            return 0.0
        shape = updates, max(self._settings.batch_size // table.shape[1], 1)
        batches = torch.randint(len(table), shape, generator=torch.Generator().manual_seed(key))
        rates = lr * torch.linspace(1, _FINAL_LR_SHARE, updates)
        for tensor in (
            self._total,
            *(part for own in self._optimizer.state.values() for part in own.values()),
        ):
            tensor.zero_()
        self._network.train()
        for batch, rate in zip(batches.to(self._device), rates.tolist(), strict=True):
            torch.index_select(table, 0, batch, out=self._batch)
            self._lr.fill_(rate)
            self._update()
        self._network.eval()
        if not math.isfinite(mean := float(self._total) / updates):
            raise Diverged("the loss")
        return mean

    @torch.no_grad()
    def _table(self, labels: Sequence[Labels]) -> Tensor:
        """All side by side with the present logits, so that a batch is one gather."""
        steps, width = (
            labels[0].observations.shape[1],
            self._network.inputs + 2 * self._network.head.actions + 1,
        )
        counts = [len(part.observations) for part in labels]
        table = torch.empty((sum(counts), steps, width), device=self._device)
        for part, rows in zip(labels, table.split_with_sizes(counts), strict=True):
            observations, advantages, is_labelled = part.to(self._device)
            old = torch.cat([self._logits(some) for some in observations.split(-(-_STATES_AT_ONCE // steps))])
            torch.cat([observations, old, advantages, is_labelled[..., None].float()], -1, out=rows)
        return table

    def _logits(self, observations: Tensor) -> Tensor:
        logits: Tensor = self._network.head.values(self._network(observations))
        return logits

    def _step(self) -> None:
        inputs, actions = self._network.inputs, self._network.head.actions
        observations, old, advantages, counts = self._batch.split_with_sizes(
            [inputs, actions, actions, 1], -1
        )
        loss = (self._loss(self._logits(observations), old, advantages) * counts[..., 0]).sum() / counts.sum()
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        self._total += loss.detach()
