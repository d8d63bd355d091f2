"""Runs `foxrl` as a user would, in this process or a new one."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
import torch

from foxrl.cli.main import main
from foxrl.market.synthetic import SYNTHETIC_MARKETS
from foxrl.run import progress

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
BRIEF_PPO = [
    *("agent=ppo", "agent.rounds=2", "agent.episodes_per_round=8", "agent.minibatches=2"),
    *("validation_episodes=8", "test_episodes=64"),
]
TINY_PPO = [*BRIEF_PPO, "horizon=20", "loader.events=2000", "stress_episodes=0"]
TIMINGS = ("load_seconds", "compile_seconds", "train_seconds")
_OF_THE_MACHINE = (*TIMINGS, "earlier_looks")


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
    """Without its timings and its count of looks."""
    return json.loads(
        Path(folder, "verdict.json").read_text(),
        object_pairs_hook=lambda pairs: {key: value for key, value in pairs if key not in _OF_THE_MACHINE},
    )


def train(folder, *overrides):
    result = foxrl(*overrides, f"hydra.run.dir={folder}")
    assert result.status == 0, result.err
    return verdict_in(folder)


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed(after_writes, seen=None, look=lambda path: torch.load(path)):
    """Ends the run within, right after so many writes of its progress. `seen` gets a look at each."""
    writes, write = [], progress.write_tensors

    def counted(path, content):
        if after_writes != 0:
            write(path, content)
            writes.append(path)
            if seen is not None:
                seen.append(look(path))
        if len(writes) == after_writes:
            raise Killed

    ending = contextlib.nullcontext() if after_writes is None else pytest.raises(Killed)
    with mock.patch.object(progress, "write_tensors", counted), ending:
        yield


def assert_same_run(one, other):
    """The same files, and bit for bit all that hold no timing or name."""
    names = [
        {
            path.relative_to(folder)
            for path in Path(folder).rglob("*")
            if path.parent.name not in (".hydra", "tensorboard")
        }
        for folder in (one, other)
    ]
    assert names[0] == names[1] and verdict_in(one) == verdict_in(other)
    for name in names[0]:
        ours, theirs = Path(one, name), Path(other, name)
        if name.name == "best.ckpt":
            torch.testing.assert_close(
                *(torch.load(file)["state_dict"] for file in (ours, theirs)), atol=0, rtol=0
            )
        elif name.suffix == ".csv" or name.name == "evidence.json":
            assert ours.read_bytes() == theirs.read_bytes(), name


def with_alpha(events):
    """The settings for one that varies, on the default market."""
    times = np.concatenate([chunk["ts_recv"] for chunk in SYNTHETIC_MARKETS["clear"].chunks(events, 0)])
    Path("alpha.csv").write_text(
        "ts,alpha\n" + "".join(f"{ns},{np.sin(ns % 1013):.3f}\n" for ns in np.unique(times).tolist())
    )
    return ["alpha.path=alpha.csv"]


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
