"""Finishes a run that was stopped."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, chdir
from pathlib import Path
from typing import Any

from foxrl.config.keys import PATH_KEYS, refuse_stored_import
from foxrl.errors import FoxrlError
from foxrl.launch.overrides import keys_of
from foxrl.launch.starting import start_job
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
)

_HARMLESS = re.compile(
    r"--multirun|hydra/(launcher|sweeper)|hydra\.(mode|sweep\.subdir|sweeper\.(direction|n_trials|n_jobs))"
    r"|hydra\.launcher\.(n_jobs|partition|account|qos|timeout_min|max_num_timeout|signal_delay_s|mem_gb"
    r"|array_parallelism|[cg]pus_per_(task|node)|ray\.remote\.num_[cg]pus)"
)


def resume(path: Path, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Gives the verdict. `typed` may say where files have moved to."""
    path = path.absolute()
    if (path / VERDICT).exists():
        return read_json(path / VERDICT)
    if not (path / CONFIG).is_file():
        cause = "holds no run that got as far as training" if path.exists() else "does not exist"
        raise FoxrlError(f"{path} {cause}. Give the folder of a run or a sweep, or start the run again.")
    if path.parent.name == MEMBERS and (path.parents[1] / CONFIG).is_file():
        raise FoxrlError(f"{path} is one member of a population. Resume them all: {path.parents[1]}")
    config, origins = read_config(path), read_json(path / PROVENANCE)
    if origins["is_evaluation"]:
        raise FoxrlError(f"{path} is an evaluation, which keeps no progress. Run foxrl evaluate again.")
    refuse_edited_config(path)
    refuse_stored_import(config, typed)
    for key, value in typed.items():
        group, _, name = key.partition(".")
        if key in PATH_KEYS and config.get(group, {}).get(name):
            config[group][name] = str(Path(str(value)).absolute())
        elif key == "engine":
            config[key] = value
        elif key != "task.env" or value != config["task"].get("env"):
            raise FoxrlError(
                f"A resumed run keeps its settings, so {key} cannot be given. Only engine can, and the new "
                "path of a file that it reads."
            )
    with where_it_started(origins):
        return start_job(config, RunFolder(path, {}, resumes=True), keys_of(read_overrides(path)))


def where_it_started(record: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Its paths are relative to that folder, if the folder is still there."""
    started_in = Path(record["started_in"])
    return chdir(started_in if started_in.is_dir() else Path.cwd())


def refuse_stored_code(arguments: Sequence[str], record: Path) -> None:
    """A sweep's record may come from anybody, and some of Hydra's settings name code to run."""
    for argument in arguments:
        key, _, value = argument.lstrip("+").partition("=")
        is_harmless = not key.startswith(("hydra", "-")) or _HARMLESS.fullmatch(key)
        if not is_harmless or "_target_" in argument or (key.startswith("task") and ":" in value):
            raise FoxrlError(
                f"{record} has {argument}, which can run code. If you trust it, run the sweep's own command "
                f"again, with hydra.sweep.dir={record.parent}"
            )
