"""Whole commands that train, from process start to exit, against `import torch, lightning` in the same run.

python -m benchmarks.commands [demo] [seeds] [thousand]
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from benchmarks.speed.common import RACE, Setup
from benchmarks.start_up import DEMO, FOXRL, output_times
from foxrl.kernels.driver import why_no_gpu
from foxrl.store.folder import VERDICT

AGENTS = 1000


class Commands:
    """They share one cache, which begins empty."""

    def __init__(self, folder: str) -> None:
        self._folder, self._numbers = folder, count()

    def imports(self) -> float:
        return output_times([sys.executable, "-c", "import torch, lightning"], self._folder)[-1]

    def run(self, overrides: Sequence[str]) -> tuple[float, dict]:
        run = Path(self._folder, str(next(self._numbers)))
        command = [*FOXRL, *overrides, f"hydra.run.dir={run}"]
        seconds = output_times(command, self._folder, XDG_CACHE_HOME=self._folder)[-1]
        return seconds, json.loads((run / VERDICT).read_text())

    def show(self, name: str, overrides: Sequence[str], turns: int) -> dict:
        """By turns with the imports, since a machine's speed drifts."""
        first, verdict = self.run(overrides)
        rows = []
        for _ in range(turns):
            seconds, verdict = self.run(overrides)
            rows.append((seconds, verdict["train_seconds"], self.imports()))
        whole, training, imports = map(statistics.median, zip(*rows, strict=True))
        print(
            f"{name}: {whole:.1f} s, of which {training:.2f} s is training. The rest is "
            f"{(whole - training) / imports:.2f} times the imports' {imports:.1f} s. The first run takes "
            f"{first:.1f} s, or {first / whole:.2f} times a later one.",
            flush=True,
        )
        return verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["demo"] if why_no_gpu() else ["demo", "seeds", "thousand"]
    )
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        commands = Commands(folder)
        commands.imports()  # so that the first run does not pay for a cold disk
        if "demo" in given.parts:
            commands.show("The demo", DEMO, given.turns)
        if "seeds" in given.parts:
            commands.show("With 64 seeds", [*DEMO, "seeds=64"], given.turns)
        if "thousand" in given.parts:
            goal = Setup(*RACE).goal()
            settings = [*RACE, f"seeds={AGENTS}", f"stop_at={goal}", "member_blotters=false"]
            seconds, verdict = commands.run(settings)
            training = verdict["train_seconds"]
            print(f"{AGENTS:,} agents to 85%: {seconds:.1f} s with compiling; training is {training:.1f} s")
            reached = sum(member["validation_mean"] >= goal for member in verdict["population"]["members"])
            print(f"  {reached} reach it. On the test span they have {verdict['optimum']['share']:.1%}.")


if __name__ == "__main__":
    main()
