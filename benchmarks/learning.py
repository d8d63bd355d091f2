"""How much of the known optimum the default settings reach, on held-out rows.

    python -m benchmarks.learning [--seeds 3] [--jobs 2] [--others] [overrides]

Each seed makes a new market and a new network. The market arrives from the built-in loader, and again as a
DBN file of quotes alone, with other sizes and an uneven clock, so that nothing rests on how the generator
spells its signal. `--others` takes the other heads, selectors and experiments.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.runs import verdict_of
from foxrl.market.records import ASK, BID, F_LAST
from foxrl.market.synthetic import SYNTHETIC_MARKETS
from tests.support.books import START_NS, dbn_bytes, zstd

MAMBA = ("head=c51", "encoder=mamba2")
CASES = [("clear", ()), ("clear", MAMBA), ("noisy", MAMBA), ("nosignal", ()), ("nosignal", MAMBA)]
OTHERS = [
    ("clear", tuple(line.split()))
    for line in (
        "head=quantile",
        "head=quantile head.cvar=0.25",
        "head=c51 head.cvar=0.25",
        "selector=noisy",
        "experiment=scale_up",
    )
]
EVENTS = 400_000


def write_quotes(path: Path, market: str, seed: int) -> None:
    quotes = np.concatenate(
        [chunk[chunk["flags"] == F_LAST] for chunk in SYNTHETIC_MARKETS[market].chunks(EVENTS, seed)]
    )
    sizes = quotes["levels"]["size"][:, 0]
    lean = (sizes[:, BID].astype(float) - sizes[:, ASK]) / 80
    sizes[:] = np.ceil(60 * np.exp(np.column_stack([lean, -lean])))
    pauses_ns = 1e6 + np.random.default_rng(seed).exponential(2e7, EVENTS)
    quotes["ts_recv"] = quotes["ts_event"] = START_NS + pauses_ns.astype(np.int64).cumsum()
    path.write_bytes(zstd(dbn_bytes(quotes)))


def measure(market: str, plugins: tuple[str, ...], seed: int, overrides: list[str]) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, common = Path(name), ("actions=pruned", *plugins, *overrides, f"seed={seed}")
        write_quotes(folder / "quotes.dbn.zst", market, seed)
        built_in = verdict_of([*common, f"loader.market={market}", f"loader.seed={seed}"])
        from_file = verdict_of(
            [
                *common,
                "loader=mbp10",
                f"loader.path={folder}",
                "loader.snapshot_interval=1",
                "min_test_days=1",
            ]
        )
    optimum = built_in["test"]["optimum"]["mean"]  # both play the same rows
    cells = []
    for verdict in (built_in, from_file):
        mean = verdict["test"]["policy"]["mean"]
        share = f"{mean / optimum:.1%}" if optimum > 0 else "-"
        cells.append(f"{verdict['verdict']:>8}{mean:>8.2f}{share:>8}{verdict['train_seconds']:>5.0f} s")
    return f"{market:<10}{' '.join(plugins) or 'defaults':<30}{seed:>5}{optimum:>9.2f}{''.join(cells)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--others", action="store_true")
    parser.add_argument("overrides", nargs="*")
    given = parser.parse_args()
    print(f"{'market':<10}{'plugins':<30}{'seed':>5}{'optimum':>9}{'built-in':>31}{'from a file':>31}")
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        jobs = [
            pool.submit(measure, *case, seed, given.overrides)
            for case in (OTHERS if given.others else CASES)
            for seed in range(given.seeds)
        ]
        for job in jobs:
            print(job.result(), flush=True)
