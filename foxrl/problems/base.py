"""Where a run's episodes take place: on a market, or in somebody else's environment."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from foxrl.backtest.networks import Candidate
from foxrl.judge.evidence import Evidence
from foxrl.learn.agent import Policy, TrainingData
from foxrl.learn.checkpoint import Stored
from foxrl.learn.engines.base import Engine
from foxrl.learn.network import Network
from foxrl.learn.plan import Plan
from foxrl.market.opening import load_markets
from foxrl.problems.external import ExternalProblem
from foxrl.problems.instruments import Prepared, prepare
from foxrl.problems.market import MarketProblem
from foxrl.problems.pooled import PooledProblem


class Problem(Protocol):
    inputs: tuple[str, ...]
    actions: int
    provides: set[str]  # what plugins may act on, and only the data can tell
    files: Mapping[str, str]  # for the run's folder

    def engine(self, network: Network, selector: str | None = None) -> Engine:
        """With a `selector`, it is only for testing."""

    def training_data(self) -> TrainingData: ...

    def validation(self) -> tuple[NDArray[Any], Callable[[Any], float] | None]:
        """The `starts` and `margin` of a `Validation`."""

    def for_checkpoint(self) -> dict[str, Any]:
        """What a policy needs to play without its training data."""

    def origins(self) -> dict[str, Any]:
        """For provenance.json."""

    def backtest(self, engine: Any, candidates: Sequence[Candidate]) -> list[Evidence]:
        """Plays the held-out episodes, once."""

    def explain(self, policy: Policy) -> dict[str, Any] | None:
        """For verdict.json: what the policy relies on."""

    def facts(self) -> dict[str, Any]:
        """For verdict.json."""

    def close(self) -> None: ...


def open_problem(plan: Plan, trained: Stored | None = None, prepared: Prepared | None = None) -> Problem:
    """With `trained`, it is only for judging that policy."""
    if plan.config.is_external:
        return ExternalProblem(plan, trained)
    prepared = prepared or prepare(plan.config, load_markets(plan.config), trained, plan.on_market)
    return PooledProblem(plan, prepared) if len(prepared) > 1 else MarketProblem(plan, *prepared.values())
