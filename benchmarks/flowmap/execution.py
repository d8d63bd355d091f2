"""A parent order of 20 lots: cloning, FMQ and its searches, beside the DQN and the baselines.

    python -m benchmarks.flowmap.execution FILE.dbn.zst ... [--seeds 3] [--jobs 2] [overrides]

The terms are those of `benchmarks.execution`. Overrides of `agent.` go to the flow map alone. All play the
same episodes, so differences are paired, and the intervals cover the luck of the seeds too.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.execution import TERMS
from benchmarks.runs import verdict_of
from foxrl.judge.evidence import Evidence
from foxrl.judge.intervals import Estimate
from foxrl.report.results import read_evidence


def evidence_of(overrides: list[str], folder: Path) -> Evidence:
    verdict_of(overrides, folder)
    return read_evidence(folder)


def both(overrides: list[str], path: Path, seed: int) -> tuple[Evidence, Evidence]:
    common = [*TERMS, "task.lots=20", "test_episodes=2048", f"loader.path={path}", f"seed={seed}"]
    with tempfile.TemporaryDirectory() as name:
        dqn = evidence_of(
            [*common, *(override for override in overrides if not override.startswith("agent."))],
            Path(name, "dqn"),
        )
        return dqn, evidence_of([*common, "agent=flowmap", *overrides], Path(name, "flow"))


def cell(estimate: Estimate) -> str:
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(*estimate)


def table(dqn: Evidence, flow: Evidence) -> str:
    blocks, block_sums = flow.blocks, {"dqn": dqn.tallies["policy"], **flow.tallies}
    lines = [
        f"{blocks.count} blocks",
        "| | Minus the shortfall | Against TWAP | Against the DQN |",
        "|---" * 4 + "|",
    ]
    for name, sums in block_sums.items():
        if name not in ("policy", "untrained"):
            columns = (sums, sums - block_sums["twap"], sums - block_sums["dqn"])
            lines.append(f"| {name} | {' | '.join(cell(blocks.estimate(column)) for column in columns)} |")
    for name, counts in (("dqn", dqn.trading.counts), ("one_step", flow.trading.counts)):
        lines.append(
            f"{name} completes {1 - counts['closing_lots'] / counts['parent_lots']:.1%} before the deadline"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+", metavar="FILE | key=value")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_intermixed_args()
    settings = [word for word in given.words if "=" in word]
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        jobs = {
            file: pool.map(partial(both, settings, Path(file)), range(given.seeds))
            for file in given.words
            if file not in settings
        }
        for file, seeds in jobs.items():
            print(
                f"\n{Path(file).name}: {table(*map(Evidence.pooled, zip(*seeds, strict=True)))}", flush=True
            )
