"""95% intervals for the mean of overlapping episodes, from a block bootstrap.

Overlapping episodes share their price moves, so they are not independent. Each step's reward is
therefore booked to the block of time in which it was earned, and those blocks are resampled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from foxrl.market.records import DAY_NS

ENOUGH_BLOCKS = 10
_MOST_BLOCKS = 100  # on a long span, longer blocks allow for slower dependence
_RESAMPLES = 10_000
_UPPER = 0.975


class Estimate(NamedTuple):
    mean: float
    low: float | None  # None where a single block leaves nothing to resample
    high: float | None

    @property
    def above_zero(self) -> bool:
        return self.low is not None and self.low > 0


@dataclass(frozen=True)
class Tally:
    """Rewards by block, [seeds, blocks]."""

    sums: NDArray[np.float64]
    excess: NDArray[np.float64]  # over each step's mean

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(self.sums - other.sums, self.excess - other.excess)

    @classmethod
    def pooled(cls, tallies: Sequence["Tally"]) -> "Tally":
        return cls(
            np.concatenate([own.sums for own in tallies]), np.concatenate([own.excess for own in tallies])
        )


class Blocks:
    """The rows that some episodes cover, cut into whole days, or else into stretches of a horizon or more."""

    def __init__(self, starts: NDArray[Any], horizon: int, row_ns: NDArray[np.int64], key: int) -> None:
        covered, place = np.unique(starts[:, None] + np.arange(horizon), return_inverse=True)
        block = _whole_days(row_ns[covered] // DAY_NS, horizon)
        self.are_days = bool(block[-1] + 1 >= ENOUGH_BLOCKS)
        if not self.are_days:
            block = np.arange(len(covered)) * min(len(covered) // horizon, _MOST_BLOCKS) // len(covered)
        self.count = int(block[-1]) + 1
        self.episodes = len(starts)
        self._block = block[place].ravel()
        evenly = np.full(self.count, 1 / self.count)
        self._resamples = np.random.default_rng(key).multinomial(self.count, evenly, _RESAMPLES).astype(float)
        self._resampled_episodes = self._resamples @ (np.bincount(self._block) / horizon)

    def tally(self, rewards: NDArray[Any]) -> Tally:
        """`rewards` are [episodes, horizon]."""
        # The first block holds more openings than its share, and the last more closes. That is not chance.
        excess = rewards - rewards.mean(0, np.float64)
        return Tally(self._by_block(rewards), self._by_block(excess))

    def estimate(self, tally: Tally) -> Estimate:
        """Of several seeds, the interval covers the luck of the market and that of the seeds."""
        means = tally.sums.sum(1) / self.episodes
        mean = float(means.mean())
        if self.count < 2:
            return Estimate(mean, None, None)
        resampled = self._resamples @ tally.excess.mean(0) / self._resampled_episodes
        below, above = np.quantile(resampled, [1 - _UPPER, _UPPER]) * self._widening(
            int(tally.sums.any(0).sum())
        )
        if len(means) > 1:
            of_seeds = stats.t.ppf(_UPPER, len(means) - 1) * means.std(ddof=1) / np.sqrt(len(means))
            below, above = -np.hypot(below, of_seeds), np.hypot(above, of_seeds)
        return Estimate(mean, float(mean + below), float(mean + above))

    def _by_block(self, rewards: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self._block, rewards.ravel())[None]

    def _widening(self, active: int) -> float:
        """A percentile interval is too narrow on few blocks. Those in which nothing happened do not count."""
        student = stats.t.ppf(_UPPER, max(active - 1, 1)) / stats.norm.ppf(_UPPER)
        return float(student * np.sqrt(self.count / (self.count - 1)))


def _whole_days(day: NDArray[Any], horizon: int) -> NDArray[Any]:
    """The block of each row. A day shorter than an episode joins a neighbour."""
    rows_a_day = np.unique(day, return_counts=True)[1]
    return np.repeat(np.maximum(np.cumsum(rows_a_day >= horizon) - 1, 0), rows_a_day)
