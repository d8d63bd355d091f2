"""Whole commands that do not train, against `import torch, lightning`; and a training's longest silence.

python -m benchmarks.start_up FOLDER-OF-ES-BOOKS
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

FOXRL = [sys.executable, "-m", "foxrl"]
DEMO = ["head=c51", "encoder=mamba2", "actions=pruned"]
REFUSED = (
    "horizon=0",
    "agent.gamma=1.5",
    "head=c51 head.vmin=9",
    "task.lots=3 task.max_position=2",
    "selector=thompson",
)
TURNS = 7


def output_times(command: Sequence[object], folder: str, status: int = 0, **environment: str) -> list[float]:
    """The seconds at which it began, wrote anything, and ended."""
    times, pipes = [time.perf_counter()], {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        list(map(str, command)), cwd=folder, env=os.environ | environment, **pipes
    ) as process:
        while process.stdout.read1():
            times.append(time.perf_counter())
    if process.returncode != status:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    return [moment - times[0] for moment in (*times, time.perf_counter())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("es", type=Path)
    es = parser.parse_args().es.absolute()
    commands = {
        "import torch, lightning": ([sys.executable, "-c", "import torch, lightning"], 0),
        "inspect": ([*FOXRL, "inspect", es], 0),
        "plugins": ([*FOXRL, "plugins"], 0),
        "report": ([*FOXRL, "report", "later"], 0),
        **{line: ([*FOXRL, *line.split()], 2) for line in REFUSED},
    }
    with tempfile.TemporaryDirectory() as folder:
        for run in ("first", "later"):
            times = output_times([*FOXRL, *DEMO, f"hydra.run.dir={run}"], folder, XDG_CACHE_HOME=folder)
            silence = max(later - earlier for earlier, later in pairwise(times))
            print(
                f"The demo's {run} run: first line after {times[1]:.2f} s, "
                f"longest silence {silence:.1f} s, {times[-1]:.0f} s in all"
            )
        # By turns, since a machine's speed drifts. The first only warms the caches.
        turns = [
            [output_times(command, folder, status)[-1] for command, status in commands.values()]
            for _ in range(1 + TURNS)
        ]
    medians = list(map(statistics.median, zip(*turns[1:], strict=True)))
    for name, seconds in zip(commands, medians, strict=True):
        print(f"  {name:<34}{seconds:6.2f} s{seconds / medians[0]:7.2f}")


if __name__ == "__main__":
    main()
