"""How often the verdict passes a policy that lives on a flaw in its data, and how often an honest one.

    python -m benchmarks.cheats [PART ...] [--trials 200]

Each trial makes a new market, which foxrl takes for real, with 20 days to test on. The policy is wired to use
the flaw, so no luck of training is involved. The data then goes through the product's own checks, rules,
simulator, stress cases and verdict. The last column is how often the interval alone would have passed it.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import cache, partial
from multiprocessing import get_context
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch

from benchmarks.runs import plan_of
from foxrl.backtest.networks import Candidate
from foxrl.contracts.commands import OrderCode
from foxrl.judge.evidence import Evidence
from foxrl.judge.verdict import judge
from foxrl.learn.agent import Policy
from foxrl.learn.plan import Plan
from foxrl.market.features.computing import with_features
from foxrl.market.opening import open_market
from foxrl.market.records import ASK, BID, DAY_NS, F_LAST, NANO, blank_records
from foxrl.problems.base import open_problem
from foxrl.problems.market import MarketProblem
from foxrl.problems.prepared import PreparedMarket
from foxrl.slots import Feed

DAYS, TEST_DAYS, ROWS_A_DAY, ROW_S, HORIZON, TICK_NANO = 28, 20, 360, 5, 60, NANO // 100
TIMES_NS = (
    pd.Timestamp("2024-01-01T15:00Z").value
    + DAY_NS * np.arange(DAYS)[:, None]
    + ROW_S * NANO * np.arange(ROWS_A_DAY)
).ravel()
TERMS = [
    *(
        "engine=cpu",
        "threads=1",
        "encoder=identity",
        f"horizon={HORIZON}",
        "fee_ticks=0",
        "test_episodes=1024",
    ),
    *("validation_from=2024-01-05", "test_from=2024-01-09", "impact=transient", "impact.ticks_per_lot=1e-6"),
]
Trial = Callable[[np.random.Generator], Evidence]
Cases = Iterator[tuple[str, Trial]]


def on_books(plan: Plan, bids: np.ndarray, aggressors: np.ndarray) -> MarketProblem:
    """Books one tick wide. Before each comes a trade of 20 lots, which takes the whole touch."""
    records = blank_records(2 * len(bids))
    trades, books = records[::2], records[1::2]
    books["ts_recv"], books["flags"], trades["ts_recv"] = TIMES_NS, F_LAST, TIMES_NS - NANO
    books["levels"]["price"][:, 0, BID], books["levels"]["price"][:, 0, ASK] = (
        np.array([bids, bids + 1]) * TICK_NANO
    )
    books["levels"]["size"][:, 0] = 2
    trades["action"], trades["size"], trades["side"] = b"T", 20, np.where(aggressors > 0, b"B", b"A")
    trades["price"] = (np.roll(bids, 1) + (aggressors > 0)) * TICK_NANO
    loader = SimpleNamespace(open=lambda: Feed("made up", [records], TICK_NANO, f"{ROW_S}s"))
    signals = plan.config.settings.signals
    market = with_features(open_market(loader, signals), signals.features.use)
    return MarketProblem(plan, PreparedMarket(plan.config, market))


def evidence_of(plan: Plan, problem: MarketProblem, if_positive: int, if_negative: int) -> Evidence:
    """Of the policy that takes one of these two actions by the sign of the alpha. At 0 it waits."""
    network, place = (
        plan.network(len(problem.inputs), problem.actions).eval(),
        problem.inputs.index("alpha_logit"),
    )
    scaler, linear = problem.sim_config.scaler, network.head.linear
    linear.weight.data[:], linear.bias.data[:] = 0, -100
    for action, sign in ((if_positive, 1), (if_negative, -1)):
        linear.weight.data[action, place] = sign
        linear.bias.data[action] = sign * scaler.mean[place] * scaler.gain[place]
    linear.bias.data[0] += 100.001 * bool(scaler.gain[place])
    policy = Policy(network, 0.0, 1.0)
    return problem.backtest(problem.engine(network), [Candidate(policy, policy, {}, None)])[0]


def following_alpha(plan: Plan, problem: MarketProblem) -> Evidence:
    return evidence_of(plan, problem, *map(problem.sim_config.orders.index, (OrderCode.BUY, OrderCode.SELL)))


def with_alpha(plan: Plan, moves: np.ndarray, alpha: np.ndarray, random: np.random.Generator) -> Evidence:
    """`moves` follow each row. The alpha is stamped at the first row of each of its bars."""
    stamps = TIMES_NS[:: len(TIMES_NS) // len(alpha)]
    pd.DataFrame({"ts": stamps, "alpha": alpha}).to_csv("alpha.csv", index=False)
    bids = 1_000_000 + np.append(0, np.rint(moves).cumsum()[:-1]).astype(np.int64)
    return following_alpha(plan, on_books(plan, bids, random.choice([-1, 1], len(bids))))


def bounce() -> Cases:
    """A random walk, whose closes are trades at either side of a spread of four ticks."""
    spreads = {
        "no spread": [],
        "too small a spread": ["loader.spread_ticks=1"],
        "the true spread": ["loader.spread_ticks=4"],
    }
    for case, spread in spreads.items():
        plan = plan_of(
            [*TERMS, "loader=fxcache", "loader.path=bars.csv", "loader.tick=0.01", "actions=pruned", *spread]
        )

        def trial(random: np.random.Generator, plan: Plan = plan) -> Evidence:
            ticks = random.integers(-1, 2, len(TIMES_NS)).cumsum() + random.choice([-2, 2], len(TIMES_NS))
            reversal = np.append(0, -np.diff(ticks))
            bars = pd.DataFrame({"ts": TIMES_NS, "close": (5000 + ticks) / 100, "alpha_logit": reversal})
            bars.to_csv("bars.csv", index=False)
            return following_alpha(plan, open_problem(plan))

        yield case, trial


def leak() -> Cases:
    """A bar's return, stamped at its open: as it is, as its sign, or in noise of its own size."""
    plan = plan_of([*TERMS, "actions=pruned", "alpha.path=alpha.csv"])
    for seconds in (5, 30, 60, 300):

        def trial(random: np.random.Generator, rows: int = seconds // ROW_S) -> Evidence:
            moves = np.rint(3 * random.standard_t(4, len(TIMES_NS))) * (random.random(len(TIMES_NS)) < 0.4)
            returns = moves.reshape(-1, rows).sum(1)
            forms = returns, np.sign(returns), returns + returns.std() * random.standard_normal(len(returns))
            return with_alpha(plan, moves, forms[random.integers(len(forms))], random)

        yield f"bars of {seconds} s", trial


def honest() -> Cases:
    """The drift of each bar is known at its open, and is gone by the next."""
    plan, deviation = plan_of([*TERMS, "actions=pruned", "alpha.path=alpha.csv"]), 100
    weights = np.convolve(np.ones(ROWS_A_DAY - HORIZON), np.ones(HORIZON))  # the episodes that cover a row
    error = deviation * np.sqrt((weights**2).sum() / TEST_DAYS) / weights.sum()

    def three_errors(held: float, cost: float) -> float:
        """The policy has a position for the share `held` of the rows, and pays so many ticks a row."""
        return float((3 * error * np.sqrt(held) + cost) / held)

    cases = {
        "3 standard errors, bars of 5 s": (1, three_errors(2 / 3, 0.35)),
        "3 standard errors, bars of 60 s": (12, three_errors(23 / 24, 0.06)),
        "a correlation of 0.3, bars of 5 s": (1, 0.315 * deviation),
    }
    for case, (rows, drift) in cases.items():

        def trial(random: np.random.Generator, rows: int = rows, drift: float = drift) -> Evidence:
            alpha = random.choice([-1.0, 1.0], len(TIMES_NS) // rows)
            moves = drift * alpha.repeat(rows) + deviation * random.standard_normal(len(TIMES_NS))
            return with_alpha(plan, moves, alpha, random)

        yield case, trial


def maker() -> Cases:
    """On some days the price follows few trades, and on others most. Quoting earns about nothing."""
    plan = plan_of([*TERMS, "task=quote"])
    for case, action in {"always quotes": 10, "never quotes": 0}.items():

        def trial(random: np.random.Generator, action: int = action) -> Evidence:
            aggressors, follows = random.choice([-1, 1], len(TIMES_NS)), random.uniform(0, 0.9, DAYS)
            moves = aggressors * (random.random(len(TIMES_NS)) < follows.repeat(ROWS_A_DAY))
            return evidence_of(plan, on_books(plan, 1_000_000 + moves.cumsum(), aggressors), action, action)

        yield case, trial


PARTS = {part.__name__: part for part in (bounce, leak, maker, honest)}


@cache
def cases_of(part: str) -> list[tuple[str, Trial]]:
    return list(PARTS[part]())


def play(part: str, number: int, seed: int) -> tuple[float, bool, bool, bool]:
    """The policy's result; whether it passes, is taken for look-ahead, and would pass without the checks."""
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        evidence = cases_of(part)[number][1](np.random.default_rng([number, seed]))
    verdict = judge(evidence)
    return (
        evidence.tallies["policy"].sums.sum(),
        verdict.verdict == "pass",
        any(doubt.kind == "look_ahead" for doubt in verdict.doubts),
        evidence.blocks.estimate(evidence.edge).above_zero,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    print(f"{'':44}{'edge, SE':>8}{'passes':>9}{'look-ahead':>12}{'unchecked':>12}")
    with ProcessPoolExecutor(given.workers, get_context("spawn")) as pool:
        for part in given.parts or PARTS:
            for number, (case, _) in enumerate(cases_of(part)):
                found = np.array(list(pool.map(partial(play, part, number), range(given.trials))))
                mean, passes, ahead, unchecked = found.mean(0)
                edge = mean / (found[:, 0].std() or 1)
                print(
                    f"{part:<8}{case:<36}{edge:+8.1f}{passes:9.1%}{ahead:12.1%}{unchecked:12.1%}", flush=True
                )
