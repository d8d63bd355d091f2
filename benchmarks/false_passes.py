"""How often the verdict passes what has no edge, and how often it passes what has one.

    python -m benchmarks.false_passes [PART ...] [--trials 400] [--books FILE_OR_FOLDER]

Every part goes through the product's own verdict. The first two also go through its simulator and backtest.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import torch

from benchmarks.runs import plan_of
from foxrl.backtest.networks import Candidate
from foxrl.judge.evidence import AS_TESTED, Days, Evidence, Stressed, Trading
from foxrl.judge.intervals import ENOUGH_DAYS, Blocks
from foxrl.judge.verdict import judge
from foxrl.learn.agent import Policy
from foxrl.market.records import DAY_NS, NANO
from foxrl.market.splits import evenly_spaced
from foxrl.problems.base import open_problem

Trials = Iterator[tuple[str, str]]  # a case, and a verdict
QUICK = ["engine=cpu", "fee_ticks=0", "test_episodes=256", "validation_episodes=256"]
NO_SIGNAL = ["loader.market=nosignal", "loader.events=3000", "horizon=30"]
TASKS = {"trade": ["task=trade"], "execute": ["task=execute", "agent=dqn", "task.lots=20"]}
HORIZON, ROWS_A_DAY = 60, 600


def verdicts_on(overrides: list[str], seeds: range, constant: bool = False) -> list[str]:
    """Of networks as they are initialised; or of one for each action, which always takes it."""
    plan = plan_of([*QUICK, *overrides])
    problem, policies = open_problem(plan), []
    for seed in range(problem.actions) if constant else seeds:
        torch.manual_seed(seed)
        network = plan.network(len(problem.inputs), problem.actions).eval()
        if constant:
            network.head.linear.bias.data[seed] = 1e6
        policies.append(Policy(network, 0.0, 1.0))
    candidates = [Candidate(policy, policy, {}, None) for policy in policies]
    evidence = problem.backtest(problem.engine(policies[0].network), candidates)
    return [judge(found).verdict for found in evidence]


def untrained(trials: int, books: Path | None) -> Trials:
    for task, terms in TASKS.items():
        for market in range(0, trials, 4):
            for verdict in verdicts_on(
                [*NO_SIGNAL, *terms, f"loader.seed={market}"], range(market, market + 4)
            ):
                yield f"{task}, without a signal", verdict
    real = [
        "loader=mbp10",
        f"loader.path={books}",
        "loader.snapshot_interval=10",
        "horizon=60",
        "min_test_days=1",
    ]
    for lots in (1, 20) if books else ():
        for verdict in verdicts_on([*real, "task=execute", "agent=dqn", f"task.lots={lots}"], range(trials)):
            yield f"execute {lots} on real books, min_test_days=1", verdict


def constant(trials: int, books: Path | None) -> Trials:
    for task, terms in TASKS.items():
        done = 0
        while done < trials:
            verdicts = verdicts_on([*NO_SIGNAL, *terms, f"loader.seed={done}"], range(0), constant=True)
            yield from ((f"{task}, without a signal", verdict) for verdict in verdicts)
            done += len(verdicts)


def verdict_of(rewards_of, rows_a_day: list[int], min_days: int = ENOUGH_DAYS) -> str:
    """`rewards_of` gives episodes' rewards from their rows. Without costs, a fair game has no edge."""
    row_ns = np.concatenate([day * DAY_NS + NANO * np.arange(rows) for day, rows in enumerate(rows_a_day)])
    first_rows = np.cumsum([0, *rows_a_day])
    starts = np.concatenate([np.arange(first, stop - HORIZON + 1) for first, stop in pairwise(first_rows)])
    starts = evenly_spaced(starts, 2048)
    blocks = Blocks(starts, HORIZON, row_ns, enough_days=ENOUGH_DAYS)
    rewards = rewards_of(starts[:, None] + np.arange(HORIZON))
    tallies = {"policy": blocks.add_up(rewards), "flat": blocks.add_up(0 * rewards)}
    counts = {"lots_traded": 1, "orders_acted": 1, "decisions": 1, "parent_lots": 0, "resting_lots": 0}
    stress = {AS_TESTED: Stressed(blocks, tallies["policy"], tallies["flat"])}
    trading = Trading(counts, 1, 0, None, stress, {}, Days(blocks.days, min_days, blocks.covered_ns))
    return judge(Evidence(blocks, tallies, "flat", ["flat"], "ticks", trading)).verdict


def on_days(random: np.random.Generator, days: int, standard_errors: float) -> str:
    """The edge varies by day, twice as much as a day's own noise does."""
    noise = 1 / np.sqrt(ROWS_A_DAY)
    error = np.hypot(2 * noise, noise) / np.sqrt(days)
    edge = standard_errors * error + 2 * noise * random.standard_normal((days, 1))
    by_row = (edge + random.standard_normal((days, ROWS_A_DAY))).ravel()
    return verdict_of(by_row.__getitem__, [ROWS_A_DAY] * days)


def day_by_day(trials: int, books: Path | None) -> Trials:
    for days in (1, 4, 5, 6, 9, 20):
        random = np.random.default_rng(days)
        yield from ((f"{days} days", on_days(random, days, 0)) for _ in range(trials))


def true_edge(trials: int, books: Path | None) -> Trials:
    for days in (5, 10, 20):
        random = np.random.default_rng(days)
        yield from ((f"three standard errors, {days} days", on_days(random, days, 3)) for _ in range(trials))


def average_down(moves: np.ndarray, doubles: bool) -> np.ndarray:
    """It buys, adds after each fall up to sixteen lots, and stops for good once it is ahead."""
    lots, total, rewards = np.ones(len(moves)), np.zeros(len(moves)), np.empty(moves.shape)
    for step, move in enumerate(moves.T):
        rewards[:, step] = lots * move
        total += rewards[:, step]
        more = np.minimum(2 * lots if doubles else lots + (lots > 0), 16)
        lots = np.where(total > 0, 0, np.where(move < 0, more, lots))
    return rewards


def averaging_down(trials: int, books: Path | None) -> Trials:
    spans = {f"{blocks} blocks": [blocks * HORIZON] for blocks in (12, 40)}
    spans |= {f"{days} days": [ROWS_A_DAY] * days for days in (5, 20)}
    for (span, rows_a_day), doubles in product(spans.items(), (False, True)):
        random = np.random.default_rng(sum(rows_a_day) + doubles)
        for _ in range(trials):
            moves = random.choice([-1.0, 1.0], sum(rows_a_day))
            verdict = verdict_of(lambda rows: average_down(moves[rows], doubles), rows_a_day, 1)  # noqa: B023
            yield f"{'doubling' if doubles else 'a lot at a time'}, {span}", verdict


PARTS = {part.__name__: part for part in (untrained, constant, day_by_day, averaging_down, true_edge)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--books", type=Path, help="real books, for the untrained networks")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    for name in given.parts or PARTS:
        counts = Counter(PARTS[name](given.trials, given.books))
        for case in dict.fromkeys(case for case, _ in counts):
            passed, failed, unsure = (counts[case, verdict] for verdict in ("pass", "fail", "inconclusive"))
            total = passed + failed + unsure
            print(
                f"{name:<16}{case:<44}{passed / total:7.2%} of {total} pass; {unsure} inconclusive",
                flush=True,
            )
