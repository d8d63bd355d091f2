"""Runs `foxrl` in this process, quietly."""

import contextlib
import io
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from foxrl.cli.main import main
from foxrl.config.job import JobConfig
from foxrl.launch.compose import compose_config
from foxrl.learn.plan import Plan, members_of
from foxrl.problems.base import open_problem
from foxrl.problems.market import MarketProblem


def plan_of(overrides: Sequence[str]) -> Plan:
    return members_of(JobConfig.of(compose_config(overrides)))[0].plan


def problem_of(overrides: Sequence[str]) -> MarketProblem:
    """The data and the task of a run, without training."""
    return open_problem(plan_of(overrides))


def verdict_of(overrides: Sequence[str], folder: Path | None = None) -> dict[str, Any]:
    """Without a `folder`, the run is not kept."""
    with tempfile.TemporaryDirectory() as scratch, io.StringIO() as said:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            status = main([*overrides, f"hydra.run.dir={folder or scratch}"])
        if status:
            raise SystemExit(said.getvalue())
        return json.loads(Path(folder or scratch, "verdict.json").read_text())
