"""The episodes of the test span, and the blocks of time by which their results are added up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from foxrl.backtest.stress import harder_cases
from foxrl.config.schema import BacktestSettings
from foxrl.judge.evidence import AS_TESTED, StressKind
from foxrl.judge.intervals import ENOUGH_BLOCKS, ENOUGH_DAYS, Blocks, BlockSums, Grid
from foxrl.market.rows import Market
from foxrl.market.splits import Span
from foxrl.sim.config import SimConfig

_SYNTHETIC_STRESS_EPISODES = 256


def enough_days(market: Market) -> int:
    """To be the blocks. A synthetic market's days are alike, and so no better than other blocks."""
    return ENOUGH_BLOCKS if market.feed.synthetic else ENOUGH_DAYS


class View(NamedTuple):
    """Some episodes of a batch, with their blocks."""

    blocks: Blocks
    episodes: slice = slice(None)


class Scenario(NamedTuple):
    """Episodes to play on some terms. Each view gives one result."""

    sim_config: SimConfig
    starts: NDArray[Any]
    views: dict[str, View]
    kind: StressKind = "sample"

    def add_up(self, money: NDArray[Any]) -> dict[str, BlockSums]:
        return {case: blocks.add_up(money[episodes]) for case, (blocks, episodes) in self.views.items()}


@dataclass(frozen=True)
class HeldOut:
    sim_config: SimConfig
    span: Span
    settings: BacktestSettings
    days: NDArray[Any] | None = None  # their first rows, where other spans bring them up to enough blocks
    impact_fits: tuple[float, float] | None = None  # of real data: the usual one, and the highest
    grid: Grid | None = None  # of several instruments

    @cached_property
    def trial(self) -> Scenario:
        """The one that the verdict rests on."""
        starts = self._starts(self.settings.test_episodes)
        return Scenario(self.sim_config, starts, {AS_TESTED: View(self._blocks(starts))})

    @property
    def blocks(self) -> Blocks:
        return self.trial.views[AS_TESTED].blocks

    def stress_trials(self) -> list[Scenario]:
        """Their views are the rows of the stress table."""
        episodes = self.settings.stress_episodes
        if episodes is None:  # a real pass rests on these, and a sample would add its own luck
            is_synthetic = self.sim_config.market.feed.synthetic
            episodes = _SYNTHETIC_STRESS_EPISODES if is_synthetic else self.settings.test_episodes
        if not episodes:
            return []
        starts = self._starts(min(episodes, self.settings.test_episodes))
        whole, early = View(self._blocks(starts)), int((starts < starts[len(starts) // 2]).sum())
        halves = {"first half": slice(early), "second half": slice(early, None)} if early else {}
        views = {case: View(self._blocks(starts[half]), half) for case, half in halves.items()}
        return [
            Scenario(self.sim_config, starts, {AS_TESTED: whole} | views),
            *(
                Scenario(harder, starts, {case: whole}, kind)
                for case, kind, harder in harder_cases(self.sim_config, self.impact_fits)
            ),
        ]

    def _starts(self, most: int) -> NDArray[Any]:
        return self.sim_config.episodes_from(self.span.spread_starts(most))

    def _blocks(self, starts: NDArray[Any]) -> Blocks:
        market, horizon = self.sim_config.market, self.sim_config.horizon
        return Blocks(
            starts, horizon, market.row_ns, self.days, enough_days(market), market.calendar, self.grid
        )
