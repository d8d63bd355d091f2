"""Where a run's episodes take place: on a market, or in somebody else's environment."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from foxrl.backtest.held_out import Candidate
from foxrl.judge.evidence import Evidence
from foxrl.learn.agent import Policy, TrainingData
from foxrl.learn.checkpoint import Stored
from foxrl.learn.engines.base import Engine
from foxrl.learn.network import Network
from foxrl.learn.plan import Plan
from foxrl.messages import now_doing
from foxrl.problems.external import ExternalProblem
from foxrl.problems.market import MarketProblem
from foxrl.problems.prepared import PreparedMarket
from foxrl.store.folder import BLOTTER

log = logging.getLogger(__name__)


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

    def test_starts(self, decisions: int) -> NDArray[Any]:
        """Of episodes spread over the test span, with about so many decisions in all."""

    def backtest(self, engine: Any, candidates: Sequence[Candidate]) -> list[Evidence]:
        """Plays the held-out episodes, once."""

    def explain(self, policy: Policy) -> dict[str, Any] | None:
        """For verdict.json: what the policy relies on."""

    def facts(self) -> dict[str, Any]:
        """For verdict.json."""

    def close(self) -> None: ...


def open_problem(
    plan: Plan, trained: Stored | None = None, prepared: PreparedMarket | None = None
) -> Problem:
    """With `trained`, it is only for judging that policy."""
    if plan.config.is_external:
        return ExternalProblem(plan, trained)
    return MarketProblem(plan, trained, prepared)


def candidates_of(
    problem: Problem, engine: Engine, stored: Sequence[tuple[Plan, tuple[Policy, Policy], Path]]
) -> list[Candidate]:
    """Of each member's plan, its policy after and before training, and its folder."""
    log.info("Testing the best checkpoint%s on held-out episodes", " of each member" * (len(stored) > 1))
    now_doing("testing")
    first_plan, (first, _), _ = stored[0]

    @cache
    def engine_with(selector: str) -> Engine:
        return (
            engine
            if selector == first_plan.config.name_in("selector")
            else problem.engine(first.network, selector)
        )

    candidates = []
    for plan, (policy, untrained), folder in stored:
        variants = {
            name: (policy._replace(network=network), engine_with(selector))
            for name, (network, selector) in plan.parts["agent"].variants(policy.network).items()
        }
        has_blotter = len(stored) == 1 or plan.config.settings.backtest.member_blotters
        candidates.append(Candidate(policy, untrained, variants, folder / BLOTTER if has_blotter else None))
    return candidates
