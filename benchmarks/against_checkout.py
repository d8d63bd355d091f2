"""Times this checkout against another, such as the last release, by turns in one run.

    git worktree add ../before dbf2c95
    python -m benchmarks.against_checkout ../before --es FOLDER

Each side is installed into a folder of its own, and measured in processes of its own. On a GPU it needs the
`peers` extra.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def rates(es: Path) -> dict[str, float]:
    """Steps a second. It uses only names that both checkouts have."""
    import torch

    real = ["loader=mbp10", f"loader.path={es}", "loader.snapshot_interval=10", "horizon=300", "impact=none"]
    return gpu_rates(real) if torch.cuda.is_available() else cpu_rates(real)


def gpu_rates(real: list[str]) -> dict[str, float]:
    from benchmarks.runs import verdict_of
    from benchmarks.speed.common import RACE, Setup
    from benchmarks.speed.throughput import EACH_ONCE, THOMPSON, rollout_rate

    setups = {
        "market orders": Setup(*THOMPSON, market_only=True),
        "market orders, linear": Setup(*THOMPSON, "encoder=identity", market_only=True),
        "queues": Setup(*THOMPSON),
        "queues on ES": Setup(*THOMPSON[1:], *real),
    }
    found = {}
    for name, setup in setups.items():
        training = setup.training()
        found |= {f"rollout, {name}, {count}": rollout_rate(training, count) for count in (4096, 32768)}
    trainings = {
        "training, the demo": [*RACE, "agent.rounds=100"],
        "training, each step once": [*THOMPSON, *EACH_ONCE, "agent.rounds=40"],
    }
    for name, settings in trainings.items():
        verdict = verdict_of([*settings, "test_episodes=32", "stress_episodes=0", "checkpoint_every_s=1000"])
        found[name] = verdict["steps"] / verdict["train_seconds"]
    return found


def cpu_rates(real: list[str]) -> dict[str, float]:
    import gymnasium
    import numpy as np

    found = {}
    for name, settings in {"synthetic": ["loader.events=50000"], "ES": real}.items():
        for episodes in (1, 64, 4096):
            envs = gymnasium.make_vec("foxrl.gym:foxrl/Market-v1", episodes, overrides=settings)
            actions, times = np.random.default_rng(0).integers(9, size=(299, episodes)), []
            for _ in range(6):
                envs.reset(seed=0)
                began = time.perf_counter()
                for step in actions:
                    envs.step(step)
                times.append(time.perf_counter() - began)
            found[f"simulator, {name}, {episodes}"] = actions.size / statistics.median(times[1:])
    return found


def install(checkout: Path, folder: Path) -> None:
    source, left_out = folder / "source", shutil.ignore_patterns(".*", "build", "outputs")
    shutil.copytree(checkout, source, ignore=left_out)
    flags = ["--quiet", "--no-deps", "--no-build-isolation", f"--target={folder}"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, source], check=True)
    (source / "benchmarks").rename(folder / "benchmarks")
    shutil.copy(__file__, folder / "benchmarks")


def measure(folder: Path, es: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.against_checkout", f"--es={es.absolute()}"]
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment).splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, nargs="?", help="without it, only this side's rates, as JSON")
    parser.add_argument("--es", type=Path, required=True, help="real ES books")
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()
    if not given.other:
        return print(json.dumps(rates(given.es)))
    with tempfile.TemporaryDirectory() as scratch:
        folders = Path(scratch, "before"), Path(scratch, "after")
        for checkout, folder in zip((given.other, Path(__file__).parents[1]), folders, strict=True):
            install(checkout, folder)
        turns = [[measure(folder, given.es) for folder in folders] for _ in range(given.turns)]
    print(f"{'steps a second, the median turn':<40}{'before':>10}{'after':>10}")
    for name in turns[0][0]:
        before, after = (statistics.median(turn[side][name] for turn in turns) for side in range(2))
        print(f"{name:<40}{before:10.3g}{after:10.3g}{after / before:8.2f}x")


if __name__ == "__main__":
    main()
