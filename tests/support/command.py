"""Runs `foxrl` as a user would, in this process or a new one."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from foxrl.cli.main import main

# A few updates on a short market.
BRIEF = [
    "horizon=20",
    "agent.rounds=2",
    "agent.episodes_per_round=8",
    "agent.updates_per_round=3",
    "agent.batch_size=64",
    "validation_episodes=16",
    "test_episodes=64",
]
TINY = [*BRIEF, "loader.events=2000"]
BRIEF_FLOW = [
    *("agent=flowmap", "agent.demonstrations=16", "agent.offline_updates=5", "agent.online_rounds=2"),
    *("agent.episodes_per_round=4", "agent.updates_per_round=3", "agent.width=16"),
    *("validation_episodes=8", "test_episodes=64"),
]
TINY_FLOW = [*BRIEF_FLOW, "horizon=20", "loader.events=2000", "stress_episodes=0"]
TIMINGS = ("load_seconds", "compile_seconds", "train_seconds")


class Result(NamedTuple):
    status: int
    out: str
    err: str


def foxrl(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    return Result(status, out.getvalue(), err.getvalue())


def python(*arguments, cwd=None, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment)
    return Result(done.returncode, done.stdout, done.stderr)


def verdict_in(folder):
    """Without its timings."""
    verdict = json.loads(Path(folder, "verdict.json").read_text())
    return {key: value for key, value in verdict.items() if key not in TIMINGS}


def train(folder, *overrides):
    result = foxrl(*overrides, f"hydra.run.dir={folder}")
    assert result.status == 0, result.err
    return verdict_in(folder)


def install_plugin(site, distribution, slot, name, source, defaults=None):
    """Lays out what pip would for a package whose class `Plugin` fills the slot."""
    package, info = site / distribution, site / f"{distribution}-1.0.dist-info"
    package.mkdir(parents=True)
    info.mkdir()
    (package / "__init__.py").write_text(source)
    if defaults is not None:
        (package / f"{name}.yaml").write_text(defaults)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[foxrl.{slot}]\n{name} = {distribution}:Plugin\n")
