"""95% intervals for the mean of overlapping episodes, from its blocks of time.

Overlapping episodes share their price moves, so they are not independent. Each step's reward is
therefore booked to the block of time in which it was earned, and those blocks are taken to be independent.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import scipy  # its parts load on first use
from numpy.typing import NDArray
from pydantic import PlainValidator

from foxrl.market.calendars import FUTURES, Calendar
from foxrl.market.records import utc

ENOUGH_BLOCKS, ENOUGH_DAYS = 10, 5
_MOST_BLOCKS = 100  # on a long span, longer blocks allow for slower dependence
_MOST_PIECES = 500
_UPPER = 0.975
_MOST_SKEW = 1.0

FloatArray = Annotated[NDArray[np.float64], PlainValidator(lambda stored: np.array(stored, float))]


class Estimate(NamedTuple):
    mean: float
    low: float | None  # None where a single block shows no variation
    high: float | None

    @property
    def above_zero(self) -> bool:
        return self.low is not None and self.low > 0

    @property
    def below_zero(self) -> bool:
        return self.high is not None and self.high < 0

    def times(self, factor: float) -> "Estimate":
        """A factor above zero."""
        return Estimate(factor * self.mean, self.low and factor * self.low, self.high and factor * self.high)


@dataclass(frozen=True)
class BlockSums:
    """Rewards by block, [seeds, blocks]."""

    sums: FloatArray
    excess: FloatArray  # over each step's mean
    pieces: FloatArray  # the excess by much shorter stretches

    def __sub__(self, other: "BlockSums") -> "BlockSums":
        return BlockSums(self.sums - other.sums, self.excess - other.excess, self.pieces - other.pieces)

    def times(self, factor: float) -> "BlockSums":
        return BlockSums(factor * self.sums, factor * self.excess, factor * self.pieces)

    @classmethod
    def pooled(cls, tallies: Sequence["BlockSums"]) -> "BlockSums":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in tallies), strict=True)))

    @classmethod
    def joined(cls, spans: Sequence["BlockSample"], tallies: Sequence["BlockSums"]) -> "BlockSums":
        """A span's excess is over its own mean, so how that differs from the mean of all is put back."""
        sums = np.concatenate([part.sums for part in tallies], 1)
        mean = sums.sum(1, keepdims=True) / sum(span.episodes for span in spans)
        excess = [
            part.excess + span.weights * (part.sums.sum(1, keepdims=True) / span.episodes - mean)
            for span, part in zip(spans, tallies, strict=True)
        ]
        return cls(sums, np.concatenate(excess, 1), np.concatenate([part.pieces for part in tallies], 1))


@dataclass(eq=False)
class BlockSample:
    weights: FloatArray  # the blocks' steps, counted in episodes
    episodes: int
    are_days: bool
    names: Sequence[str] = ()  # their dates, or else the times at which they begin

    @property
    def count(self) -> int:
        return len(self.weights)

    @property
    def needed(self) -> int:
        """For a verdict."""
        return ENOUGH_DAYS if self.are_days else ENOUGH_BLOCKS

    @staticmethod
    def joined(spans: Sequence["BlockSample"]) -> "BlockSample":
        return BlockSample(
            np.concatenate([span.weights for span in spans]),
            sum(span.episodes for span in spans),
            all(span.are_days for span in spans),
            [name for span in spans for name in span.names],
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
        excess = block_sums.excess.mean(0)
        below, above = self._margins(excess, active=int(block_sums.sums.any(0).sum()))
        least = self._margin_of_swings(excess, block_sums.pieces.mean(0))
        below, above = min(below, -least), max(above, least)
        if len(means) > 1:
            of_seeds = _student(len(means) - 1) * means.std(ddof=1) / np.sqrt(len(means))
            below, above = -np.hypot(below, of_seeds), np.hypot(above, of_seeds)
        return Estimate(mean, float(mean + below), float(mean + above))

    def _margin_of_swings(self, excess: NDArray[np.float64], pieces: NDArray[np.float64]) -> float:
        """A policy that waits for its losses to come back has calm blocks, until a loss does not.

        Its swings within the blocks show the risk that it ran. It also chose when to stop, so the margin
        grows by up to a quarter as they outgrow those between the blocks.
        """
        within, between = float(np.linalg.norm(pieces)), float(np.linalg.norm(excess))
        widening = 1 + min(max(within - between, 0) / 2, between / 4) / between if between else 1.25
        return float(scipy.special.ndtri(_UPPER) * widening * within / self.episodes)

    def _margins(self, excess: NDArray[np.float64], active: int) -> tuple[float, float]:
        """From the mean to each end: Student's, counting only the `active` blocks, and further along a tail.

        Many small wins and a rare large loss mislead when the sample lacks that loss, and so is only a little
        skewed. A sample that has it already has a large error, so more skew than that adds nothing.
        """
        squares = float((excess**2).sum())
        if not squares:
            return 0.0, 0.0
        error = np.sqrt(self.count / (self.count - 1) * squares) / self.weights.sum()
        skew = np.clip(np.sqrt(self.count) * (excess**3).sum() / squares**1.5, -_MOST_SKEW, _MOST_SKEW)
        widening, margin = 2 * skew / np.sqrt(max(active - 3, 1)), error * _student(max(active - 1, 1))
        return -margin * (1 + max(-widening, 0)), margin * (1 + max(widening, 0))


class Grid(NamedTuple):
    """When each block and each piece begins, for all instruments of a run."""

    blocks_ns: Sequence[int]
    pieces_ns: Sequence[int]
    are_days: bool

    @classmethod
    def of(cls, times_ns: NDArray[Any], days_ns: NDArray[Any] | None, horizons: int) -> "Grid":
        """`times_ns` are the rows', in order. Without days, a block lasts one of the `horizons` or more."""

        def even(count: int) -> list[int]:
            return np.unique(times_ns[np.arange(count) * len(times_ns) // count]).tolist()

        blocks_ns = even(min(max(horizons, 1), _MOST_BLOCKS)) if days_ns is None else days_ns.tolist()
        return cls(blocks_ns, even(_MOST_PIECES), days_ns is not None)


class Blocks(BlockSample):
    """The rows that some episodes cover, cut into trading days if there are `enough_days`, or else into
    stretches of a horizon or more.

    With the first rows of some `days`, those are the blocks, however few. With a `grid`, they are those of
    its blocks that the episodes meet, and `places` tells which blocks and which pieces those are.
    """

    def __init__(
        self,
        starts: NDArray[Any],
        horizon: int,
        row_ns: NDArray[np.int64],
        days: NDArray[Any] | None = None,
        enough_days: int = ENOUGH_BLOCKS,
        calendar: Calendar = FUTURES,
        grid: Grid | None = None,
    ) -> None:
        covered, place = covered_rows(starts, horizon)
        first_rows = covered[calendar.first_of_each_day(row_ns[covered])] if days is None else days
        day = np.searchsorted(first_rows, covered, side="right")
        self.days = len(np.unique(day))
        self.covered_ns = int(np.diff(row_ns[covered])[np.diff(day) == 0].sum())
        block = _whole_days(day, horizon)
        are_days = days is not None or bool(block[-1] + 1 >= enough_days)
        if not are_days:
            block = np.arange(len(covered)) * min(len(covered) // horizon, _MOST_BLOCKS) // len(covered)
        piece = np.arange(len(covered)) * min(len(covered), _MOST_PIECES) // len(covered)
        if grid:
            (blocks, block), (pieces, piece) = (
                np.unique(np.searchsorted(begins[1:], row_ns[covered], "right"), return_inverse=True)
                for begins in (grid.blocks_ns, grid.pieces_ns)
            )
            self.places, are_days = (blocks, pieces), grid.are_days
        # Of each step of each episode. Small integers sort quickly.
        self.block, self.piece = (part.astype(np.min_scalar_type(part[-1]))[place] for part in (block, piece))
        self._first_rows = covered[np.unique(block, return_index=True)[1]]
        begins_ns = np.take(grid.blocks_ns, blocks) if grid and not are_days else row_ns[self._first_rows]
        names = [str(calendar.day_of(ns)) if are_days else utc(ns) for ns in begins_ns.tolist()]
        super().__init__(np.bincount(self.block) / horizon, len(starts), are_days, names)

    def of_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The block that each lies in, or follows."""
        return np.searchsorted(self._first_rows[1:], rows, "right")

    def add_up(self, rewards: NDArray[Any]) -> BlockSums:
        """`rewards` are [episodes, horizon]."""
        # The first block holds more openings than its share, and the last more closes. That is not chance.
        excess = rewards - rewards.mean(0, np.float64)
        parts = ((self.block, rewards), (self.block, excess), (self.piece, excess))
        return BlockSums(*(np.bincount(part, values.ravel())[None].astype(float) for part, values in parts))


def shared_blocks(instruments: Sequence[Any]) -> BlockSample:
    """Of `Blocks` on one grid. A block counts once, however many of them trade in it."""
    weights = _side_by_side(
        [own.places[0] for own in instruments], [own.weights[None] for own in instruments]
    )
    named = {place: name for own in instruments for place, name in zip(own.places[0], own.names, strict=True)}
    episodes, names = sum(own.episodes for own in instruments), [named[place] for place in sorted(named)]
    return BlockSample(weights[0], episodes, instruments[0].are_days, names)


def shared_sums(instruments: Sequence[Any], tallies: Sequence[BlockSums]) -> BlockSums:
    """For `shared_blocks`. What the instruments gain or lose together then shows as one block's luck."""
    blocks, pieces = zip(*(own.places for own in instruments), strict=True)
    parts = zip(*(vars(sums).values() for sums in tallies), strict=True)
    return BlockSums(*map(_side_by_side, (blocks, blocks, pieces), parts))


def _side_by_side(places: Sequence[NDArray[Any]], values: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """Each is [seeds, its places]. It gives their sum at each place that any has."""
    met = np.unique(np.concatenate(places))
    total = np.zeros((len(values[0]), len(met)))
    for own_places, own in zip(places, values, strict=True):
        total[:, np.searchsorted(met, own_places)] += own
    return total


def covered_rows(starts: NDArray[Any], horizon: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The rows that the episodes cover, and the place among those of each of their steps."""
    firsts = np.unique(starts)
    lengths = np.append(np.diff(firsts).clip(max=horizon), horizon)
    before = lengths.cumsum() - lengths
    covered = (firsts - before).repeat(lengths) + np.arange(lengths.sum())
    return covered, (before[np.searchsorted(firsts, starts), None] + np.arange(horizon)).ravel()


def jackknife(statistic: Callable[[NDArray[Any]], NDArray[Any]], sums: NDArray[Any]) -> list[Estimate]:
    """Of several figures that follow from sums, [blocks, figures, ...], by leaving out each block in turn."""
    count, whole = len(sums), statistic(sums.sum(0)).tolist()
    if count < 2:
        return [Estimate(mean, None, None) for mean in whole]
    margins = _student(count - 1) * statistic(sums.sum(0) - sums).std(0) * np.sqrt(count - 1)
    return [
        Estimate(mean, mean - margin, mean + margin)
        for mean, margin in zip(whole, margins.tolist(), strict=True)
    ]


def _student(degrees_of_freedom: int) -> float:
    return float(scipy.special.stdtrit(degrees_of_freedom, _UPPER))


def _whole_days(day: NDArray[Any], horizon: int) -> NDArray[Any]:
    """The block of each row. A day shorter than an episode joins a neighbour."""
    rows_a_day = np.unique(day, return_counts=True)[1]
    return np.repeat(np.maximum(np.cumsum(rows_a_day >= horizon) - 1, 0), rows_a_day)
