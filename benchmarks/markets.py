"""How much of the known optimum the defaults reach on markets of any speed, with nothing set but the market.

    python -m benchmarks.markets [--seeds 3] [--jobs 2] [overrides]     # five markets, each with some seeds
    python -m benchmarks.markets --random 20 [--draw 1] [overrides]     # markets drawn at random

Each market is learnt by both networks. A seed makes a new market and a new network. Take a new `--draw` after
a change to the defaults, since markets that guided the change would flatter it.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.runs import verdict_of
from foxrl.market.rows import build_market
from foxrl.plugins.loader.synthetic import Synthetic

NETWORKS = {"mlp": (), "mamba2": ("head=c51", "encoder=mamba2")}
# Of the flip rate, the tilt and the clarity. Each is drawn evenly in its logarithm.
LOWEST, HIGHEST = (0.001, 0.05, 0.1), (0.1, 0.9, 4.0)
LEAST_OPTIMUM = 5  # ticks an episode; a share of less would be mostly the test span's luck


class Law(NamedTuple):
    flip_rate: float
    tilt: float
    clarity: float
    events: int = 2_000_000

    def optimum(self) -> float:
        feed = Synthetic("clear", 100, 1, 0, self.flip_rate, self.tilt, self.clarity).open()
        return feed.optimum(build_market(feed), 600, 0.25).expected_ticks


FIVE = {
    "usual": Law(0.02, 0.4, 0.35, 400_000),
    "fast": Law(0.08, 0.9, 1.0, 400_000),
    "faint": Law(0.02, 0.2, 0.5),
    "slow and clear": Law(0.002, 0.08, 2.0),
    "slow and noisy": Law(0.002, 0.1, 0.12),
}


def random_laws(draw: int) -> Iterator[Law]:
    """In half of them the sizes lean against the move."""
    random = np.random.default_rng(draw)
    while True:
        numbers = np.exp(random.uniform(np.log(LOWEST), np.log(HIGHEST))) * [1, 1, random.choice([1, -1])]
        law = Law(*(float(f"{number:.2g}") for number in numbers))
        if law.optimum() >= LEAST_OPTIMUM:
            yield law


def measure(law: Law, seed: int, overrides: Sequence[str]) -> tuple[float, float, float, str]:
    """The share, the seconds of training and of the whole run, and what the run chose."""
    settings = [f"loader.{name}={value}" for name, value in law._asdict().items()]
    began = time.perf_counter()
    verdict = verdict_of([*settings, f"loader.seed={seed}", f"seed={seed}", *overrides])
    budget = verdict["budget"]
    chose = f"gamma {verdict['gamma']:g}, round {budget['chosen_round']} of {budget['rounds']}"
    return (
        verdict["optimum"]["share"],
        verdict["train_seconds"],
        time.perf_counter() - began,
        f"optimum {verdict['optimum']['expected']:.1f}, {verdict['verdict']}, {chose}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seeds": 3, "jobs": 2, "random": 0, "draw": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("overrides", nargs="*")
    given = parser.parse_args()
    if given.random:
        laws = islice(random_laws(given.draw), given.random)
        cases = [("random", law, 1000 * given.draw + number) for number, law in enumerate(laws)]
    else:
        cases = [(name, law, seed) for seed in range(given.seeds) for name, law in FIVE.items()]

    results = defaultdict(list)
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        jobs = {
            (name, law, seed, network): pool.submit(
                measure, law, seed, [*NETWORKS[network], *given.overrides]
            )
            for name, law, seed in cases
            for network in given.networks
        }
        for (name, law, seed, network), job in jobs.items():
            share, training, whole, chose = job.result()
            results[name, network].append((share, training, whole))
            times = f"{training:6.1f} s of {whole:3.0f}"
            print(f"{law[:3]!s:<24}{seed:>5} {network:<7}{share:7.1%}{times}  {chose}", flush=True)
    for (name, network), rows in results.items():
        shares, training, whole = zip(*rows, strict=True)
        print(
            f"{name:<16}{network:<8}median {median(shares):.1%}, worst {min(shares):.1%}; "
            f"at most {max(training):.1f} s of training, and {max(whole):.0f} s in all"
        )


if __name__ == "__main__":
    main()
