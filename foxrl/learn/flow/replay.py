"""Keeps single steps, first in and first out, and samples chunks of them with an encoder's context."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from foxrl.learn.state import filled, refill
from foxrl.offline.transitions import Transitions


class Chunks(NamedTuple):
    observations: Tensor  # [B, window, inputs]
    places: Tensor  # [B, 2]: in the window, of the chunk's first state and of that after it
    actions: Tensor  # [B, chunk x action size]
    in_episode: Tensor  # like the actions: false beyond the episode's end
    reward: Tensor  # [B], as are the rest; discounted within the chunk
    discount: Tensor  # zero where the episode ended
    has_target: Tensor  # false where a time limit cuts the chunk short


class ChunkReplay:
    """A ring of the rows of `Transitions`. Sampling waits for nothing, and no tensor ever moves."""

    def __init__(
        self,
        rows: int,
        inputs: int,
        actions: int,
        chunk: int,
        context: int,
        gamma: float,
        device: torch.device,
    ) -> None:
        self._rows, self._chunk, self._context = rows, chunk, context
        self._observations = torch.zeros(rows, inputs, device=device)
        self._actions = torch.zeros(rows, actions, device=device)
        self._rewards = torch.zeros(rows, device=device)
        # For each step: its row, its episode's steps before it and from it on, and `cut_short`.
        self._steps = torch.zeros(rows, 4, dtype=torch.long, device=device)
        self._held = torch.zeros(
            2, dtype=torch.long, device=device
        )  # the oldest step, and how many there are
        self._lengths = np.zeros(0, np.int64)
        self._rows_added = self._steps_added = 0
        self._ahead = torch.arange(chunk + context, device=device)
        self._powers, self._bootstrap = gamma ** self._ahead[:chunk].float(), gamma**chunk

    def add(self, transitions: Transitions) -> None:
        """Whole episodes make way for it."""
        lengths, count = transitions.lengths, len(transitions.rewards)
        episode, before = transitions.steps()
        rows = self._rows_added + np.arange(len(episode)) + episode
        steps = np.stack([rows, before, lengths[episode] - before, transitions.cut_short[episode]], 1)
        for ring, first, values in (
            (self._observations, self._rows_added, transitions.observations),
            (self._actions, self._rows_added, transitions.actions),
            (self._rewards, self._rows_added, transitions.rewards),
            (self._steps, self._steps_added, steps),
        ):
            places = torch.arange(first, first + len(values), device=ring.device) % self._rows
            ring[places] = torch.from_numpy(values).to(ring)
        self._rows_added, self._steps_added = self._rows_added + count, self._steps_added + len(episode)
        lengths = np.concatenate([self._lengths, lengths])
        self._lengths = lengths[np.cumsum(lengths[::-1] + 1)[::-1] <= self._rows]
        held = int(self._lengths.sum())
        self._held.copy_(torch.tensor([self._steps_added - held, held]))

    def state(self) -> dict[str, Any]:
        return {
            "added": [self._rows_added, self._steps_added],
            "lengths": torch.from_numpy(self._lengths.copy()),
            "rings": [filled(ring, self._rows_added) for ring in self._rings],
            "held": self._held.cpu(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        (self._rows_added, self._steps_added), self._lengths = state["added"], state["lengths"].numpy()
        refill((*self._rings, self._held), (*state["rings"], state["held"]))

    @property
    def _rings(self) -> tuple[Tensor, ...]:
        return self._observations, self._actions, self._rewards, self._steps

    def sample(self, picks: Tensor) -> Chunks:
        """`picks` [B] count steps from the oldest, and wrap around."""
        oldest, held = self._held
        row, before, left, cut_short = self._steps[(oldest + picks % held) % self._rows].unbind(1)
        taken, ahead = left.clamp(max=self._chunk), self._ahead[: self._chunk]
        in_episode = ahead < taken[:, None]
        chunk_rows = (row[:, None] + ahead * in_episode) % self._rows
        if self._context == 1:
            window, places = torch.stack([row, row + taken], 1), self._ahead[:2].expand(len(row), 2)
        else:
            # It starts no earlier than the episode, and an encoder is causal, so what follows does no harm.
            first = before.clamp(max=self._context - 1)
            window, places = (row - first)[:, None] + self._ahead, torch.stack([first, first + taken], 1)
        goes_on = (left > self._chunk) | (cut_short > 0)
        actions = self._actions[chunk_rows]
        return Chunks(
            observations=self._observations[window % self._rows],
            places=places,
            actions=actions.flatten(1),
            in_episode=in_episode[..., None].expand_as(actions).flatten(1),
            reward=(self._rewards[chunk_rows] * in_episode * self._powers).sum(1),
            discount=self._bootstrap * goes_on,
            has_target=(taken == self._chunk) | ~goes_on,
        )
