"""95% intervals for the mean of overlapping episodes, from a block bootstrap.

Overlapping episodes share their price moves, so they are not independent. Each step's reward is
therefore booked to the block of time in which it was earned, and those blocks are resampled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from foxrl.market.records import DAY_NS
from foxrl.seeds import BOOTSTRAP_KEY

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
class BlockSums:
    """Rewards by block, [seeds, blocks]."""

    sums: NDArray[np.float64]
    excess: NDArray[np.float64]  # over each step's mean

    def __sub__(self, other: "BlockSums") -> "BlockSums":
        return BlockSums(self.sums - other.sums, self.excess - other.excess)

    @classmethod
    def pooled(cls, tallies: Sequence["BlockSums"]) -> "BlockSums":
        return cls(
            np.concatenate([part.sums for part in tallies]), np.concatenate([part.excess for part in tallies])
        )

    @classmethod
    def joined(cls, spans: Sequence["Bootstrap"], tallies: Sequence["BlockSums"]) -> "BlockSums":
        """A span's excess is over its own mean, so how that differs from the mean of all is put back."""
        sums = np.concatenate([part.sums for part in tallies], 1)
        mean = sums.sum(1, keepdims=True) / sum(span.episodes for span in spans)
        excess = [
            part.excess + span.weights * (part.sums.sum(1, keepdims=True) / span.episodes - mean)
            for span, part in zip(spans, tallies, strict=True)
        ]
        return cls(sums, np.concatenate(excess, 1))


class Bootstrap:
    """`weights` are the blocks' steps, counted in episodes."""

    def __init__(self, weights: ArrayLike, episodes: int, are_days: bool) -> None:
        self.weights, self.episodes, self.are_days = np.asarray(weights, float), episodes, are_days
        self.count = len(self.weights)

    @staticmethod
    def joined(spans: Sequence["Bootstrap"]) -> "Bootstrap":
        return Bootstrap(
            np.concatenate([span.weights for span in spans]),
            sum(span.episodes for span in spans),
            all(span.are_days for span in spans),
        )

    def results(self, block_sums: BlockSums) -> NDArray[np.float64]:
        """Of each block, for an episode, as the mean of any seeds."""
        return np.asarray(
            block_sums.sums.mean(0).sum() / self.episodes + block_sums.excess.mean(0) / self.weights
        )

    def estimate(self, block_sums: BlockSums) -> Estimate:
        """Of several seeds, the interval covers the luck of the market and that of the seeds."""
        means = block_sums.sums.sum(1) / self.episodes
        mean = float(means.mean())
        if self.count < 2:
            return Estimate(mean, None, None)
        resamples = _resamples(self.count)
        resampled = resamples @ block_sums.excess.mean(0) / (resamples @ self.weights)
        below, above = np.quantile(resampled, [1 - _UPPER, _UPPER]) * self._widening(
            int(block_sums.sums.any(0).sum())
        )
        if len(means) > 1:
            of_seeds = stats.t.ppf(_UPPER, len(means) - 1) * means.std(ddof=1) / np.sqrt(len(means))
            below, above = -np.hypot(below, of_seeds), np.hypot(above, of_seeds)
        return Estimate(mean, float(mean + below), float(mean + above))

    def _widening(self, active: int) -> float:
        """A percentile interval is too narrow on few blocks. Those in which nothing happened do not count."""
        student = stats.t.ppf(_UPPER, max(active - 1, 1)) / stats.norm.ppf(_UPPER)
        return float(student * np.sqrt(self.count / (self.count - 1)))


class Blocks(Bootstrap):
    """The rows that some episodes cover, cut into whole days, or else into stretches of a horizon or more.

    With the first rows of some `days`, those are the blocks, however few.
    """

    def __init__(
        self, starts: NDArray[Any], horizon: int, row_ns: NDArray[np.int64], days: NDArray[Any] | None = None
    ) -> None:
        covered, place = np.unique(starts[:, None] + np.arange(horizon), return_inverse=True)
        day = row_ns[covered] // DAY_NS if days is None else np.searchsorted(days, covered, side="right")
        block = _whole_days(day, horizon)
        are_days = days is not None or bool(block[-1] + 1 >= ENOUGH_BLOCKS)
        if not are_days:
            block = np.arange(len(covered)) * min(len(covered) // horizon, _MOST_BLOCKS) // len(covered)
        self._block = block[place].ravel()
        super().__init__(np.bincount(self._block) / horizon, len(starts), are_days)

    def add_up(self, rewards: NDArray[Any]) -> BlockSums:
        """`rewards` are [episodes, horizon]."""
        # The first block holds more openings than its share, and the last more closes. That is not chance.
        excess = rewards - rewards.mean(0, np.float64)
        return BlockSums(self._by_block(rewards), self._by_block(excess))

    def _by_block(self, rewards: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self._block, rewards.ravel())[None]


@lru_cache(maxsize=8)
def _resamples(blocks: int) -> NDArray[np.float64]:
    """How often each resample takes each block."""
    evenly = np.full(blocks, 1 / blocks)
    return np.random.default_rng(BOOTSTRAP_KEY).multinomial(blocks, evenly, _RESAMPLES).astype(float)


def _whole_days(day: NDArray[Any], horizon: int) -> NDArray[Any]:
    """The block of each row. A day shorter than an episode joins a neighbour."""
    rows_a_day = np.unique(day, return_counts=True)[1]
    return np.repeat(np.maximum(np.cumsum(rows_a_day >= horizon) - 1, 0), rows_a_day)
