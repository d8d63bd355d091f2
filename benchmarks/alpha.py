"""What the stacker's alpha is worth to a policy without memory, and whether the controller holds its target.

    python -m benchmarks.alpha [--seeds 3] [--jobs 2]

Each seed makes a new noisy market and a new network. The policy is an MLP without moving averages.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.runs import verdict_of

TRADE_RATE_TARGETS = (0.025, 0.015)


def stack(out: Path, *arguments: str) -> float:
    command = [sys.executable, "-m", "foxrl", "stack", "--json", "-o", str(out), *arguments]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["overall"]["auc"]


def measure(seed: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, market = Path(name), ("loader.market=noisy", f"loader.seed={seed}", f"seed={seed}")
        alpha, shuffled = folder / "alpha.bin", folder / "shuffled.bin"
        aucs = stack(alpha, *market), stack(shuffled, "--shuffle-labels", *market)
        cases = {"no alpha": [], "shuffled": [f"alpha.path={shuffled}"], "alpha": [f"alpha.path={alpha}"]}
        for target in TRADE_RATE_TARGETS:
            controller = ["controller=threshold_kelly", f"controller.trade_rate_target={target}"]
            cases[f"target {target}"] = [*cases["alpha"], *controller]
        lines = ["Seed {}: AUC {:.3f}, and {:.3f} with shuffled labels".format(seed, *aucs)]
        for case, overrides in cases.items():
            verdict = verdict_of(
                [*market, "actions=pruned", "encoder=mlp", "features.use=[basic]", *overrides]
            )
            lines.append(
                f"  {case:<14}{verdict['verdict']:>6}{verdict['optimum']['share']:>8.1%} of the optimum, "
                f"trade rate {verdict['test_trade_rate']:.4f}"
            )
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        for result in pool.map(measure, range(given.seeds)):
            print(result, flush=True)
