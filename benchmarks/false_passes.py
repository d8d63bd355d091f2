"""How often the verdict passes what has no edge, and how often it passes what has one.

    python -m benchmarks.false_passes [PART ...] [--trials 400]

Every part goes through the product's own verdict. The first goes through all of `foxrl.evaluate`.
"""

import argparse
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise, product

import gymnasium
import numpy as np

import foxrl
from foxrl.judge.evidence import AS_TESTED, Days, Evidence, Stressed, Trading
from foxrl.judge.intervals import ENOUGH_DAYS, Blocks
from foxrl.judge.verdict import judge
from foxrl.market.records import DAY_NS, NANO
from foxrl.market.splits import evenly_spaced

Trials = Iterator[tuple[str, str]]  # a case, and a verdict
NO_SIGNAL = ["loader.market=nosignal", "loader.events=6000", "horizon=30", "fee_ticks=0", "threads=1"]
# Where one lot goes at market, its timing costs nothing. So there every function is as good as the benchmark.
TASKS = {
    "timing one lot": ["task=execute", "task.lots=1", "actions=pruned", "task.baselines=[twap]"],
    "trading": ["task=trade"],
}
HORIZON, ROWS_A_DAY = 60, 600


def verdict_on_a_function(terms: list[str], seed: int) -> str:
    """It takes the action of the highest random sum of its inputs, and leans towards waiting."""
    settings, random = [*NO_SIGNAL, *terms, f"loader.seed={seed}"], np.random.default_rng(seed)
    env = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=settings)
    weights = random.standard_normal((*env.observation_space.shape, env.action_space.n))
    patience = random.exponential(5) * (np.arange(env.action_space.n) == 0)
    with tempfile.TemporaryDirectory() as folder:
        run = foxrl.evaluate(lambda seen: (seen @ weights + patience).argmax(1), settings, folder, quiet=True)
    return run.verdict["verdict"]


def functions(trials: int) -> Trials:
    with ProcessPoolExecutor() as pool:
        for task, terms in TASKS.items():
            yield from (
                (task, verdict) for verdict in pool.map(partial(verdict_on_a_function, terms), range(trials))
            )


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


def day_by_day(trials: int) -> Trials:
    for days in (1, 4, 5, 6, 9, 20):
        random = np.random.default_rng(days)
        yield from ((f"{days} days", on_days(random, days, 0)) for _ in range(trials))


def true_edge(trials: int) -> Trials:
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


def averaging_down(trials: int) -> Trials:
    spans = {f"{blocks} blocks": [blocks * HORIZON] for blocks in (12, 40)}
    spans |= {f"{days} days": [ROWS_A_DAY] * days for days in (5, 20)}
    for (span, rows_a_day), doubles in product(spans.items(), (False, True)):
        random = np.random.default_rng(sum(rows_a_day) + doubles)
        for _ in range(trials):
            moves = random.choice([-1.0, 1.0], sum(rows_a_day))
            verdict = verdict_of(lambda rows: average_down(moves[rows], doubles), rows_a_day, 1)  # noqa: B023
            yield f"{'doubling' if doubles else 'a lot at a time'}, {span}", verdict


PARTS = {part.__name__: part for part in (functions, day_by_day, averaging_down, true_edge)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--trials", type=int, default=400)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in given.parts or PARTS:
        counts = Counter(PARTS[name](given.trials))
        for case in dict.fromkeys(case for case, _ in counts):
            passed, failed, unsure = (counts[case, verdict] for verdict in ("pass", "fail", "inconclusive"))
            total = passed + failed + unsure
            print(
                f"{name:<16}{case:<44}{passed / total:7.2%} of {total} pass; {unsure} inconclusive",
                flush=True,
            )
