"""Whatever is judged: the networks of a population, or a user's strategy."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from foxrl.backtest.episodes import Scenario
from foxrl.backtest.replaying import SentOrders
from foxrl.judge.intervals import BlockSums
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome


class Tally(NamedTuple):
    sums: dict[str, BlockSums]  # for each view
    orders: SentOrders | None

    @classmethod
    def of(cls, trial: Scenario, outcome: Outcome, keeps_orders: bool) -> "Tally":
        return cls(trial.add_up(outcome.money), SentOrders.of(outcome) if keeps_orders else None)


class Players(Protocol):
    """They play the same episodes of one instrument."""

    @property
    def rollout_params(self) -> Sequence[RolloutParams]:
        """Of each."""

    def tallies(self, trial: Scenario, keeps_orders: bool = False) -> Iterator[Tally]:
        """Of each. Orders are kept only of the trial that the verdict rests on."""

    def relatives(self, trial: Scenario, own: list[BlockSums]) -> dict[str, list[BlockSums]]:
        """What else is shown beside each, such as its untrained network."""

    def predicted(self, player: int, window: Window, sent: NDArray[Any]) -> dict[str, Any] | None:
        """The returns that it foresaw, at the last of these steps of one episode."""
