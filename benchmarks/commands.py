"""Whole commands that train, from process start to exit, against `import torch, lightning` in the same run.

    python -m benchmarks.commands [demo] [seeds] [es] [yhoo] [yhoo_ppo] [folds] [uae] [--data FOLDER]

The folder has es/, itch2003/ and uae/. A brief run of each command comes first, so its data and its kernels
are cached. It is then timed with its rules not yet cached, and with --again once more with them.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from benchmarks.instruments import settings_of
from benchmarks.timing import DEMO, FOXRL, seconds_of
from foxrl.store.folder import VERDICT

_BRIEFLY = "agent.rounds=1 test_episodes=32 seeds=1"


def commands_on(data: Path) -> dict[str, list[str]]:
    yhoo = "task=execute loader=lobster loader.symbol=YHOO loader.snapshot_interval=5s horizon=5min"
    split = [
        *yhoo.split(),
        f"loader.path={data}/itch2003",
        "task.min_lots=300",
        "task.lots=1500",
        "latency_us=1000",
    ]
    es = "task=execute task.lots=20 loader=mbp10 loader.snapshot_interval=10 horizon=60"
    return {
        "demo": [*DEMO],
        "seeds": [*DEMO, "seeds=64"],
        "es": [*es.split(), f"loader.path={data}/es"],
        "yhoo": split,
        "yhoo_ppo": [*split, "agent=ppo"],
        "folds": [*split, "agent=ppo", "folds=4", "fold_days.test=5", "seeds=5"],
        "uae": settings_of("uae", data / "uae"),
    }


class Commands:
    """They share one cache, which begins empty."""

    def __init__(self, folder: str) -> None:
        self._folder, self._numbers = folder, count()

    def imports(self) -> float:
        return seconds_of([sys.executable, "-c", "import torch, lightning"], self._folder)

    def run(self, overrides: Sequence[str]) -> tuple[float, dict]:
        run = Path(self._folder, str(next(self._numbers)))
        command = [*FOXRL, *overrides, f"hydra.run.dir={run}"]
        seconds = seconds_of(command, self._folder, XDG_CACHE_HOME=self._folder)
        return seconds, json.loads((run / VERDICT).read_text())

    def warm_up(self, overrides: Sequence[str]) -> None:
        few_rules = ["task.baselines=[twap]"] * ("task=execute" in overrides)
        self.run([*overrides, *_BRIEFLY.split(), *few_rules])

    def show(self, name: str, overrides: Sequence[str], turns: int, has_rules: bool) -> None:
        """By turns with the imports, since a machine's speed drifts."""
        rows = []
        for _ in range(turns):
            if not has_rules:
                shutil.rmtree(Path(self._folder, "foxrl", "rules"), ignore_errors=True)
            seconds, verdict = self.run(overrides)
            rows.append((seconds, verdict["train_seconds"], verdict["steps"], self.imports()))
        whole, training, steps, imports = map(statistics.median, zip(*rows, strict=True))
        print(
            f"{name}{', rules cached' * has_rules}: {whole:.1f} s, or {whole / imports:.2f} times the "
            f"imports' {imports:.1f} s. Training is {training:.1f} s, at {steps / training:.1e} steps a "
            f"second, and the rest is {(whole - training) / imports:.2f} times the imports.",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["demo"])
    parser.add_argument("--data", type=Path, default="data")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--again", action="store_true")
    given = parser.parse_args()
    known = commands_on(given.data.absolute())
    with tempfile.TemporaryDirectory() as folder:
        commands = Commands(folder)
        with ThreadPoolExecutor() as pool:
            list(pool.map(commands.warm_up, [known[name] for name in given.parts]))
        for name in given.parts:
            for has_rules in (False, True)[: 1 + given.again]:
                commands.show(name, known[name], given.turns, has_rules)


if __name__ == "__main__":
    main()
