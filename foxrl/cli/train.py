"""`foxrl [overrides]`: Hydra composes and launches the jobs, and this decides what the user sees."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from foxrl.cli.arguments import CommandLine, parse_command
from foxrl.cli.job import JobEnded, job, resume_hint
from foxrl.cli.status import CRASHED
from foxrl.launch.compose import register_with_hydra, usual_agent
from foxrl.launch.overrides import explained, folder_line
from foxrl.launch.sweeps import launcher_defaults, open_sweep
from foxrl.launch.workers import register_resolvers
from foxrl.messages import now_doing
from foxrl.store.folder import REPORT, resume_command, unwritable

log = logging.getLogger(__name__)


def train(arguments: Sequence[str]) -> int:
    command = parse_command(arguments)
    register_resolvers()
    if not command.only_shows:
        log.info("Checking the settings")
    now_doing("running the sweep's jobs" if command.is_sweep else "checking the settings")
    return _sweep(command) if command.is_sweep else _launch(_arguments(command))


def show_report(folder: Path) -> None:
    from foxrl.cli.table import standing_table
    from foxrl.report.standing import report
    from foxrl.report.verdict_file import read_verdict
    from foxrl.run.swept_folds import pool_folds

    pooled = pool_folds(folder)
    for path, jobs in pooled.items():
        verdict = read_verdict(path)
        print(f"{len(jobs)} folds, pooled in {path}\n{verdict.verdict.upper()}: {verdict.reason}\n")
    if standing := report(folder, pooled):
        print(standing_table(*standing))
    print(f"Report: {folder / REPORT}")


def _arguments(command: CommandLine) -> list[str]:
    """One run has no use for a launcher."""
    arguments = [*command.hydra_arguments, *usual_agent(command.hydra_arguments)]
    if not (command.is_sweep or command.only_shows):
        return arguments
    return [*arguments, launcher_defaults(command.overrides, command.config_dir)]


def _sweep(command: CommandLine) -> int:
    with open_sweep(command.overrides, command.flags, command.config_dir) as folder, resume_hint(folder):
        try:
            status = _launch([*_arguments(command), folder_line("hydra.sweep.dir", folder)])
        except RuntimeError as error:  # a launcher's, as when a worker is killed
            log.error(
                "The launcher failed: %s\nFinished jobs are kept. To go on: %s", error, resume_command(folder)
            )
            status = CRASHED
        show_report(folder)
    return status


def _launch(arguments: list[str]) -> int:
    register_with_hydra()
    application = hydra.main(config_path="pkg://foxrl.conf", config_name="config", version_base="1.3")(job)
    try:
        with _hydra_reading(arguments):
            application()
    except (JobEnded, SystemExit) as ended:
        return int(ended.args[0])
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error) from error
    except OSError as error:  # Hydra makes the folder before it calls the job
        raise unwritable(error.filename, error.strerror) from error
    return 0


@contextmanager
def _hydra_reading(arguments: list[str]) -> Iterator[None]:
    """Hydra takes its arguments from sys.argv, and lets exceptions out only if this variable is set."""
    argv, full_error = sys.argv, os.environ.get("HYDRA_FULL_ERROR", "0")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = ["foxrl", *arguments], "1"
    try:
        yield
    finally:
        sys.argv, os.environ["HYDRA_FULL_ERROR"] = argv, full_error
