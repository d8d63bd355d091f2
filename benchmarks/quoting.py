"""How much of a maker's known optimum the defaults reach, built in and from an MBP-10 file.

    python -m benchmarks.quoting [--seeds 3] [--jobs 2] [--agents dqn ppo] [overrides]

The file's market has other numbers, and its sizes lean the other way. A seed makes a new market and a new
network.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.runs import problem_of, verdict_of
from foxrl.baselines.play import play_rule
from foxrl.baselines.quoting import best_quotes
from foxrl.market.quoting_market import QuotingMarket
from tests.support.books import dbn_bytes, zstd

TERMS = ["task=quote", "horizon=100", "fee_ticks=0", "impact=none", "stress_episodes=0", "explain=false"]
OTHER, EVENTS = (
    QuotingMarket(clarity=2, tilt=-0.7, flip_rate=0.1, calm_chance=0.35, move_chance=0.25),
    400_000,
)


def built_in(settings: list[str], seed: int) -> float:
    verdict = verdict_of([*settings, "loader.market=quoting", f"loader.seed={seed}"])
    return verdict["optimum"]["share"]


def from_file(settings: list[str], seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.dbn.zst")
        path.write_bytes(zstd(dbn_bytes(np.concatenate(list(OTHER.chunks(EVENTS, seed))))))
        settings = [*settings, "loader=mbp10", f"loader.path={path}", "loader.snapshot_interval=1"]
        verdict, problem = verdict_of(settings), problem_of(settings)
        starts = problem.spans["test"].spread_starts(verdict["test_episodes"])
        best = play_rule(problem.sim_config, best_quotes(problem.sim_config, OTHER)[0], starts)
    return verdict["test"]["policy"]["mean"] / best.results.mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--agents", nargs="+", default=["dqn", "ppo"])
    parser.add_argument("overrides", nargs="*")
    given = parser.parse_intermixed_args()
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        jobs = {
            f"{agent:<8}{market.__name__:<10}": [
                pool.submit(market, [*TERMS, f"agent={agent}", f"seed={seed}", *given.overrides], seed)
                for seed in range(given.seeds)
            ]
            for agent in given.agents
            for market in (built_in, from_file)
        }
        for name, seeds in jobs.items():
            print(name, *(f"{job.result():7.1%}" for job in seeds), flush=True)
