"""`foxrl [overrides]`: Hydra composes and launches the jobs, and this decides what the user sees."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from foxrl.cli.overrides import Command, explained, parse_command
from foxrl.cli.status import BAD_INPUT, NOT_PASSED
from foxrl.errors import FoxrlError
from foxrl.run.compose import plain_config, register_with_hydra
from foxrl.run.folder import RunFolder, taken, unwritable

log = logging.getLogger(__name__)


class JobEnded(Exception):
    """Holds an exit status. Hydra runs a sweep's other jobs, and then raises the first of these."""


def train(arguments: Sequence[str]) -> int:
    command = parse_command(arguments)
    _refuse_used_sweep_folder(command)
    register_with_hydra()
    application = hydra.main(config_path="pkg://foxrl.conf", config_name="config", version_base="1.3")(job)
    try:
        with _hydra_reading(command.hydra_arguments):
            application()
    except (JobEnded, SystemExit) as ended:
        return int(ended.args[0])
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error) from error
    except OSError as error:  # Hydra makes the folder before it calls the job
        raise unwritable(error.filename, error.strerror) from error
    return 0


def job(config: DictConfig) -> float:
    """Returns the validation score, for Hydra's sweepers."""
    hydra_config = HydraConfig.get()
    path = Path(hydra_config.runtime.output_dir)
    overrides: Any = OmegaConf.to_container(hydra_config.overrides.task)  # as typed, with any ${...} in them
    ending: type[BaseException] = SystemExit  # passes through Hydra without a word
    if hydra_config.mode is RunMode.MULTIRUN:
        ending = JobEnded
        log.info("\nJob %d: %s", hydra_config.job.num, " ".join(overrides))
    try:
        plain = plain_config(config, hydra_config.runtime.choices)
        records = {"config.yaml": config, "hydra.yaml": {"hydra": hydra_config}, "overrides.yaml": overrides}
        folder = RunFolder(path, {name: OmegaConf.to_yaml(record) for name, record in records.items()})

        # Numba, torch and Lightning take seconds to import.
        from foxrl.cli.table import verdict_table
        from foxrl.run.job import run_job

        verdict = run_job(plain, folder, [override.lstrip("+").partition("=")[0] for override in overrides])
    except (FoxrlError, OSError) as error:
        log.error("%s", error)
        with suppress(OSError):
            path.rmdir()  # only if the job left it empty
        raise ending(BAD_INPUT) from None
    print(verdict_table(verdict, path), flush=True)
    if verdict["strict"] and verdict["verdict"] != "pass":
        raise ending(NOT_PASSED)
    return float(verdict["validation_mean"])


@contextmanager
def _hydra_reading(arguments: list[str]) -> Iterator[None]:
    """Hydra takes its arguments from sys.argv, and lets exceptions out only if this variable is set."""
    argv, full_error = sys.argv, os.environ.get("HYDRA_FULL_ERROR", "0")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = ["foxrl", *arguments], "1"
    try:
        yield
    finally:
        sys.argv, os.environ["HYDRA_FULL_ERROR"] = argv, full_error


def _refuse_used_sweep_folder(command: Command) -> None:
    """Hydra would overwrite the earlier sweep's record before any job could object."""
    for override in command.overrides:
        if command.is_sweep and override.key_or_group == "hydra.sweep.dir":
            folder = Path(str(override.value()))
            if os.path.exists(folder / "multirun.yaml") and any(folder.rglob(".hydra")):  # noqa: PTH110
                raise taken(folder)
