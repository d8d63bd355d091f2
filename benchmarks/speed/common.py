"""Setting foxrl up as the command would, and timing."""

import gc
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from benchmarks.runs import plan_of
from foxrl.baselines.play import play_rule
from foxrl.config.job import JobConfig
from foxrl.contracts.commands import OrderCode
from foxrl.launch.compose import compose_config
from foxrl.learn.checkpoint import policies_in, read_checkpoint
from foxrl.learn.plan import members_of
from foxrl.plugins.task.trade import oracle_rule
from foxrl.problems.base import open_problem
from foxrl.run.training import Training
from foxrl.sim.commands import any_limit_order
from foxrl.store.folder import CHECKPOINT

# The peers choose no discount or budget from the data, so foxrl is given theirs.
NOISY = ["loader.market=noisy", "head=c51", "encoder=mamba2", "features.use=[basic]"]
NOISY += ["agent.rounds=20", "agent.gamma=0.97", "agent.n_step=1", "agent.remove_luck=false"]
RACE = [*NOISY, "actions=pruned"]
SHARE_OF_OPTIMUM, SEEDS = 0.85, range(5)


class Finish(NamedTuple):
    seconds: float
    reached: Sequence[bool]  # for each member
    test_shares: Sequence[float] = ()


class Setup:
    """One market, on which several trainings can be set up."""

    def __init__(self, *overrides: str, market_only: bool = False) -> None:
        """With `market_only`, the actions that would rest an order wait, as they do in the peers."""
        self._overrides, self.problem = overrides, open_problem(plan_of(overrides))
        if market_only:
            usual = self.problem.sim_config
            waits = (OrderCode.WAIT.value if any_limit_order([order]) else order for order in usual.orders)
            self.problem.sim_config = replace(usual, orders=tuple(waits))

    def training(self, *overrides: str) -> Training:
        gc.collect()
        self._plans = [
            member.plan for member in members_of(JobConfig.of(compose_config([*self._overrides, *overrides])))
        ]
        return Training(self._plans, self.problem)

    def optimum_on(self, starts: Any) -> float:
        sim_config = self.problem.sim_config
        known = sim_config.market.feed.optimum(
            sim_config.market, sim_config.horizon, sim_config.costs.taker_fee_ticks
        )
        return float(play_rule(sim_config, oracle_rule(known), starts).returns.mean())

    def goal(self, share: float = SHARE_OF_OPTIMUM) -> float:
        return share * self.optimum_on(self.problem.validation()[0])

    def fit(self, training: Training) -> tuple[list[dict[str, Any]], list[Any]]:
        """Each member's keys for verdict.json, and its policy."""
        with tempfile.TemporaryDirectory() as root:
            folders = [Path(tempfile.mkdtemp(dir=root)) for _ in training.contexts]
            summaries = training.fit(folders[0], folders)
            return summaries, [
                policies_in(read_checkpoint(folder / CHECKPOINT), self._plans[0])[0] for folder in folders
            ]

    def race(self, goal: float, *overrides: str) -> Finish:
        training = self.training(f"stop_at={goal}", *overrides)
        summaries, policies = self.fit(training)
        test = self.problem.spans["test"].spread_starts(512)
        best = self.optimum_on(test)
        return Finish(
            max(summary["train_seconds"] for summary in summaries),
            [summary["validation_mean"] >= goal for summary in summaries],
            [policy.play(training.engine, test).returns.mean() / best for policy in policies],
        )


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - began, result


def median_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    return statistics.median([timed(work)[0] for _ in range(1 + repeats)][1:])


def peak_megabytes() -> str:
    """Of torch's allocations on the GPU, since the last call."""
    peak = torch.cuda.max_memory_allocated() / 1e6
    torch.cuda.reset_peak_memory_stats()
    return f"{peak:,.0f} MB"


def show_race(name: str, finishes: Sequence[Finish], ours: Sequence[Finish], note: str = "") -> None:
    median, our_median = (statistics.median(finish.seconds for finish in side) for side in (finishes, ours))
    reached = [has_reached for finish in finishes for has_reached in finish.reached]
    shares = [share for finish in finishes for share in finish.test_shares]
    each = " ".join(f"{finish.seconds:.3g}" for finish in finishes)
    tested = f"; on the test span {min(shares):.1%} to {max(shares):.1%}" if shares else ""
    times = f"{median:8.3f} s{median / our_median:7.1f}x  ({each})"
    print(f"  {name:<18}{times}; {sum(reached)} of {len(reached)} reached it{tested}; {note}", flush=True)
