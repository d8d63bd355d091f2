"""Episodes of any length with continuous actions, laid end to end."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Transitions(NamedTuple):
    """An episode has a row for each step, and one more, of which only the last observation counts."""

    observations: NDArray[np.float32]  # [rows, inputs], as a network sees them
    actions: NDArray[np.float32]  # [rows, action size], in [-1, 1]
    rewards: NDArray[np.float32]
    lengths: NDArray[np.int64]  # [episodes]
    cut_short: NDArray[np.bool_]  # by a time limit, and not by a true end

    @classmethod
    def of_batch(
        cls, arrays: Iterable[NDArray[Any]], lengths: NDArray[Any], cut_short: NDArray[Any]
    ) -> "Transitions":
        """Of observations, actions and rewards, [episodes, steps, ...]. A true end needs no last row."""
        episode, step = _count_within(lengths + 1)
        observations, actions, rewards = (
            array[episode, np.minimum(step, array.shape[1] - 1)].astype(np.float32) for array in arrays
        )
        return cls(
            observations, actions, rewards * (step < lengths[episode]), lengths.astype(np.int64), cut_short
        )

    @classmethod
    def joined(cls, parts: Iterable["Transitions"]) -> "Transitions":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def steps(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The episode of each step, and its place in that."""
        return _count_within(self.lengths)

    def returns(self, gamma: float = 1.0) -> NDArray[Any]:
        episode, step = _count_within(self.lengths + 1)
        return np.bincount(episode, self.rewards * gamma**step)


def _count_within(counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]
