"""Keeps whole episodes, and samples sequences from them with the context that an encoder needs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.learn.dqn.losses import n_step_return
from foxrl.learn.engines.base import Experience
from foxrl.learn.state import filled, refill
from foxrl.sim.rng import below

_ROWS_AT_ONCE = 16_384


class SequenceBatch(NamedTuple):
    observations: Tensor  # [B, window, inputs]
    steps: Tensor  # [B, more than length]: where in the window each step lies
    following: Tensor  # [B, length], as are the rest: which of those steps it bootstraps from
    action: Tensor
    reward: Tensor
    discount: Tensor
    weight: Tensor  # zero for steps outside the episode


class Replay:
    """With a `position_input`, an n-step return stops before any later step that changes the position.

    Such a trade was mostly exploration or an older policy's. Counted in, it undoes the first action before
    that can earn, so that every trade looks like a loss.
    """

    def __init__(
        self,
        episodes: int,
        horizon: int,
        inputs: int,
        n_step: int,
        device: torch.device,
        position_input: int | None = None,
    ) -> None:
        self.horizon, self.n_step, self.device, self._position_input = horizon, n_step, device, position_input
        self.observations = torch.zeros(episodes, horizon, inputs, device=device)
        self.actions = torch.zeros(episodes, horizon, dtype=torch.uint8, device=device)
        self.rewards = torch.zeros(episodes, horizon, device=device)
        self.discounts = torch.zeros(episodes, horizon, device=device)
        self.reaches = torch.full((episodes, horizon), n_step, dtype=torch.uint8, device=device)
        self.lengths = torch.full((episodes,), horizon, device=device)
        self._host_lengths = np.full(episodes, horizon)
        self.added = 0

    def add(
        self,
        experience: Experience,
        lengths: NDArray[Any],
        cut_short: NDArray[np.bool_],
        gamma: float,
        n_step: int | None = None,
    ) -> None:
        """An episode that was cut short has an observation after its last step. `n_step` can be lowered."""
        host_entries = (self.added + np.arange(len(lengths))) % len(self.rewards)
        self._host_lengths[host_entries] = lengths
        entries, ends, goes_on = (
            torch.tensor(array, device=self.device) for array in (host_entries, lengths, cut_short)
        )
        self.lengths[entries] = ends.long()
        left = ends[:, None] - torch.arange(self.horizon, device=self.device)
        discounts = torch.where(left > 0, gamma * ((left > 1) | goes_on[:, None]), 1)
        trades = torch.zeros_like(left)
        if self._position_input is not None:
            trades[:, :-1] = experience.observations[..., self._position_input].diff() != 0
        counts = self._ahead(trades, 0).cumsum(-1) == trades[..., None]
        counts[..., n_step or self.n_step :] = False
        self.rewards[entries], self.discounts[entries] = n_step_return(
            self._ahead(experience.rewards * (left > 0), 0) * counts,
            self._ahead(discounts, 1).where(counts, 1),
        )
        self.reaches[entries] = counts.sum(-1, dtype=torch.uint8)
        self.observations[entries] = experience.observations
        self.actions[entries] = experience.actions.to(torch.uint8)
        self.added += len(lengths)

    def state(self) -> dict[str, Any]:
        return {"added": self.added, "slots": [filled(ring, self.added) for ring in self._entries]}

    def restore(self, state: Mapping[str, Any]) -> None:
        refill(self._entries[: len(state["slots"])], state["slots"])  # without `reaches`, all reach n steps
        self.added, self._host_lengths[:] = state["added"], self.lengths.cpu().numpy()

    @property
    def _entries(self) -> tuple[Tensor, ...]:
        return self.observations, self.actions, self.rewards, self.discounts, self.lengths, self.reaches

    def _ahead(self, values: Tensor, beyond: float) -> Tensor:
        return torch.nn.functional.pad(values, (0, self.n_step - 1), value=beyond).unfold(1, self.n_step, 1)

    def draw(self, key: int, updates: int, sequences: int, length: int) -> Tensor:
        """[updates, 2, sequences]: the episode and first step of each sequence.

        Sequences may hang over either end, so that every step is equally likely to be learnt from.
        """
        lengths, overhang = self._host_lengths[: self.added], length - 1
        if length == self.horizon:
            episodes = below(key, len(lengths), updates, sequences)
            first = np.zeros_like(episodes)
        else:
            through = np.cumsum(lengths + overhang)
            place = below(key, through[-1], updates, sequences)
            episodes = np.searchsorted(through, place, side="right")
            first = place - through[episodes] + lengths[episodes]
        return torch.from_numpy(np.stack([episodes, first], 1)).to(self.device)

    def batches(
        self, key: int, updates: int, sequences: int, length: int, context: int
    ) -> Iterator[SequenceBatch]:
        """One for each update. Several are gathered at once, which costs little more than one."""
        at_once = max(1, _ROWS_AT_ONCE // (sequences * (context + length)))
        for drawn in self.draw(key, updates, sequences, length).split(at_once):
            gathered = self.sequences(drawn[:, 0].flatten(), drawn[:, 1].flatten(), length, context)
            yield from map(SequenceBatch, *(part.split(sequences) for part in gathered))

    def sequences(self, episodes: Tensor, first: Tensor, length: int, context: int) -> SequenceBatch:
        episodes, first = episodes[:, None], first[:, None]
        window = min(context - 1 + length + self.n_step, self.horizon)
        window_start = (first - context + 1).clamp(0, self.horizon - window)
        wanted = first + torch.arange(length + self.n_step, device=self.device)
        ends = self.lengths[episodes]
        steps = wanted.minimum(ends).clamp(0, self.horizon - 1)
        learnt = steps[:, :length]
        learnt_rows = episodes * self.horizon + learnt
        reaches = self.reaches.take(learnt_rows)
        if length == context == 1:  # nothing between the two steps is needed
            shown = torch.cat([learnt, steps.gather(1, reaches.long())], 1)
            places, following = torch.arange(2, device=self.device).expand_as(shown), torch.ones_like(learnt)
        else:
            shown, places = window_start + torch.arange(window, device=self.device), steps - window_start
            following = torch.arange(length, device=self.device) + reaches
        rows = episodes * self.horizon + shown
        return SequenceBatch(
            observations=self.observations.flatten(0, 1)
            .index_select(0, rows.flatten())
            .unflatten(0, rows.shape),
            steps=places,
            following=following,
            action=self.actions.take(learnt_rows).long(),
            reward=self.rewards.take(learnt_rows),
            discount=self.discounts.take(learnt_rows),
            weight=((wanted[:, :length] == learnt) & (learnt < ends)).float(),
        )
