"""95% intervals for the mean of overlapping episodes, from a block bootstrap.

Overlapping episodes share their price moves, so they are not independent. Each step's reward is
therefore booked to the block of time in which it was earned, and those blocks are resampled.
"""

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


class Blocks:
    """The rows that some episodes cover, cut into whole days, or else into stretches of a horizon or more."""

    def __init__(self, starts: NDArray[Any], horizon: int, row_ns: NDArray[np.int64], key: int) -> None:
        covered, place = np.unique(starts[:, None] + np.arange(horizon), return_inverse=True)
        block = _whole_days(row_ns[covered] // DAY_NS, horizon)
        self.are_days = bool(block[-1] + 1 >= ENOUGH_BLOCKS)
        if not self.are_days:
            block = np.arange(len(covered)) * min(len(covered) // horizon, _MOST_BLOCKS) // len(covered)
        self.count = int(block[-1]) + 1
        self._block = block[place].ravel()
        self._episodes = np.bincount(self._block) / horizon  # a block's steps, in episodes
        evenly = np.full(self.count, 1 / self.count)
        self._resamples = np.random.default_rng(key).multinomial(self.count, evenly, _RESAMPLES)

    def estimate(self, rewards: NDArray[Any]) -> Estimate:
        """`rewards` are [episodes, horizon]: one policy's, or the differences between two."""
        sums = np.bincount(self._block, rewards.ravel())
        mean = float(sums.sum() / len(rewards))
        if self.count < 2:
            return Estimate(mean, None, None)
        # The first block holds more openings than its share, and the last more closes. That is not chance.
        excess = np.bincount(self._block, (rewards - rewards.mean(0, np.float64)).ravel())
        resampled = self._resamples @ excess / (self._resamples @ self._episodes)
        deviations = np.quantile(resampled, [1 - _UPPER, _UPPER])
        low, high = mean + deviations * self._widening(active=int(np.count_nonzero(sums)))
        return Estimate(mean, float(low), float(high))

    def _widening(self, active: int) -> float:
        """A percentile interval is too narrow on few blocks. Those in which nothing happened do not count."""
        student = stats.t.ppf(_UPPER, max(active - 1, 1)) / stats.norm.ppf(_UPPER)
        return float(student * np.sqrt(self.count / (self.count - 1)))


def _whole_days(day: NDArray[Any], horizon: int) -> NDArray[Any]:
    """The block of each row. A day shorter than an episode joins a neighbour."""
    rows_a_day = np.unique(day, return_counts=True)[1]
    return np.repeat(np.maximum(np.cumsum(rows_a_day >= horizon) - 1, 0), rows_a_day)
