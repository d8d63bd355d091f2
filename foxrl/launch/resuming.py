"""Finishes a run that was stopped."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from foxrl.config.keys import PATH_KEYS, refuse_stored_import
from foxrl.errors import FoxrlError
from foxrl.judge.result import Verdict
from foxrl.launch.overrides import keys_of
from foxrl.report.verdict_file import read_verdict
from foxrl.run.job import start_job
from foxrl.store.folder import (
    CONFIG,
    MEMBERS,
    PROVENANCE,
    VERDICT,
    RunFolder,
    read_config,
    read_json,
    read_overrides,
    refuse_edited_config,
    resume_command,
)
from foxrl.store.frames import own_frames

_SAFE_PATH = "PYTHONSAFEPATH"


def resume(path: Path, typed: Mapping[str, Any]) -> Verdict:
    """Gives the verdict. `typed` may say where files have moved to."""
    path = path.absolute()
    if (path / VERDICT).exists():
        return read_verdict(path)
    if not (path / CONFIG).is_file():
        cause = "holds no run that got as far as training" if path.exists() else "does not exist"
        raise FoxrlError(f"{path} {cause}. Give the folder of a run or a sweep, or start the run again.")
    if path.parent.name == MEMBERS and (path.parents[1] / CONFIG).is_file():
        raise FoxrlError(
            f"{path} is one member of a population. Resume them all: {resume_command(path.parents[1])}"
        )
    config, origins = read_config(path), read_json(path / PROVENANCE)
    if origins["is_evaluation"]:
        raise FoxrlError(f"{path} is an evaluation, which keeps no progress. Run foxrl evaluate again.")
    refuse_edited_config(path)
    refuse_stored_import(config, typed)
    for key, value in {**own_frames(config, path), **typed}.items():
        group, _, name = key.partition(".")
        if key in PATH_KEYS and config.get(group, {}).get(name):
            config[group][name] = str(Path(str(value)).absolute())
        elif key == "engine":
            config[key] = value
        elif name == "timezone" and config.get(group, {}).get(name, "") is None:  # it was never asked for
            config[group][name] = value
        elif key != "task.env" or value != config["task"].get("env"):
            raise FoxrlError(
                f"A resumed run keeps its settings, so {key} cannot be given. Only engine can, and the new "
                "path of a file that it reads."
            )
    with where_it_started(origins):
        return start_job(config, RunFolder(path, {}, resumes=True), keys_of(read_overrides(path)))


@contextmanager
def where_it_started(record: Mapping[str, Any]) -> Iterator[None]:
    """Its paths are relative to that folder, if the folder is still there.

    The record chose the folder, so neither this process nor a launcher's workers may import from it.
    """
    started_in, search_path, is_safe = Path(record["started_in"]), sys.path, os.environ.get(_SAFE_PATH, "")
    sys.path, os.environ[_SAFE_PATH] = [str(Path(entry).absolute()) for entry in sys.path], "1"
    try:
        with chdir(started_in if started_in.is_dir() else Path.cwd()):
            yield
    finally:
        sys.path, os.environ[_SAFE_PATH] = search_path, is_safe
