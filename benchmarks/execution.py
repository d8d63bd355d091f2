"""`task=execute` beside its baselines, on your own books.

    python -m benchmarks.execution FILE.dbn.zst ... [--folds] [--seeds 3] [overrides]

With --folds it never reads the last fifth of a file, which is a run's test span. It walks forward over
the rest instead, so that settings can be compared without spoiling the verdict.
"""

import argparse
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import databento
import numpy as np

from benchmarks.runs import verdict_of

TERMS = [
    "task=execute",
    "loader=mbp10",
    "loader.snapshot_interval=10",
    "horizon=60",
    "fee_ticks=0",
    "latency_us=0",
    "stress_episodes=0",
    "min_test_days=1",
]
FOLD_ENDS = (0.8**3, 0.8**2, 0.8)  # each one's test span ends where the next one's begins


def folds(path: Path, folder: Path) -> Iterator[Path]:
    store = databento.DBNStore.from_file(path)
    records = store.to_ndarray()
    for end in FOLD_ENDS:
        fold = folder / f"{path.name}.{end:.2f}.dbn"
        fold.write_bytes(store.metadata.encode() + records[: int(end * len(records))].tobytes())
        yield fold


def run(overrides: list[str], path: Path, seed: int) -> dict[str, Any]:
    return verdict_of([*TERMS, *overrides, f"loader.path={path}", f"seed={seed}"])


def describe(verdicts: list[dict[str, Any]]) -> str:
    def edges(key: str) -> str:
        return " ".join(f"{verdict['policy_minus'][verdict['benchmark']][key]:+.3f}" for verdict in verdicts)

    results = [verdict["test"]["policy"]["mean"] for verdict in verdicts]
    means = {
        name: np.mean([verdict["test"][name]["mean"] for verdict in verdicts]) for name in verdicts[0]["test"]
    }
    return "\n  ".join(
        [
            f"{verdicts[0]['data']['name']}: "
            + ", ".join(f"{name} {mean:+.3f}" for name, mean in means.items()),
            f"policy             {' '.join(f'{result:+.3f}' for result in results)}",
            f"benchmark          {' '.join(verdict['benchmark'] for verdict in verdicts)}",
            f"policy - benchmark {edges('mean')}",
            f"  its lower end    {edges('low')}",
            f"verdicts           {' '.join(verdict['verdict'] for verdict in verdicts)}",
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+", metavar="FILE | key=value")
    parser.add_argument("--folds", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_intermixed_args()
    settings = [word for word in given.words if "=" in word]
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(given.jobs) as pool:
        for file in (Path(word) for word in given.words if word not in settings):
            files = folds(file, Path(scratch)) if given.folds else [file]
            jobs = [(path, seed) for path in files for seed in range(given.seeds)]
            print(describe(list(pool.map(partial(run, settings), *zip(*jobs, strict=True)))), flush=True)
