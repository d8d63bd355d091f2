"""The function that Hydra's launchers call for each job, in this process or in a worker."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from foxrl.cli.status import BAD_INPUT, CRASHED, status_of
from foxrl.errors import FoxrlError
from foxrl.judge.result import Verdict
from foxrl.launch.compose import plain_config
from foxrl.launch.overrides import keys_of
from foxrl.launch.workers import take_a_gpu
from foxrl.messages import logging_to_stderr
from foxrl.report.verdict_file import read_verdict
from foxrl.run.job import start_job
from foxrl.signals import Stopped
from foxrl.store.folder import (
    CONFIG,
    FAILURE,
    OVERRIDES,
    SWEEP,
    VERDICT,
    RunFolder,
    Taken,
    holds_another_run,
    is_unfinished,
    read_config,
    resume_command,
    taken,
    write_json,
)

log = logging.getLogger(__name__)


class JobEnded(Exception):
    """Holds an exit status. Hydra runs a sweep's other jobs, and then raises the first of these."""


def job(config: DictConfig) -> float:
    """Returns the validation score, for Hydra's sweepers."""
    hydra = HydraConfig.get()
    overrides: Any = OmegaConf.to_container(hydra.overrides.task)  # as typed, with any ${...} in them
    if hydra.mode is RunMode.MULTIRUN:
        shares_screen = hydra.runtime.choices["hydra/launcher"] in ("joblib", "ray")
        with logging_to_stderr(logging.WARNING if shares_screen else logging.INFO):
            verdict = _run_sweep_job(config, hydra, overrides, shares_screen)
        if status_of(verdict):
            raise JobEnded(status_of(verdict))
        return verdict.validation_mean
    path = _folder_of(hydra)
    try:
        with resume_hint(path):
            verdict = _run(config, hydra, overrides, resumes=False)
    except (FoxrlError, OSError) as error:
        log.error("%s", error)
        with suppress(OSError):
            path.rmdir()  # only if the job left it empty
        raise SystemExit(BAD_INPUT) from None  # it passes through Hydra without a word
    if status := show_verdict(verdict, path):
        raise SystemExit(status)
    return verdict.validation_mean


@contextmanager
def resume_hint(path: Path) -> Iterator[None]:
    """After a signal or a failed write."""
    try:
        yield
    except BaseException as error:
        can_resume = (path / SWEEP).exists() or is_unfinished(path)
        if can_resume and (isinstance(error, Stopped | OSError) or isinstance(error.__cause__, OSError)):
            log.info("\nStopped. To go on: %s", resume_command(path))
        raise


def _run_sweep_job(config: DictConfig, hydra: Any, overrides: list[str], shares_screen: bool) -> Verdict:
    path, name = _folder_of(hydra), f"Job {hydra.job.num}: {' '.join(overrides)}"
    log.info("\n%s", name)
    had_finished = (path / VERDICT).exists()
    try:
        if hydra.runtime.choices["hydra/launcher"] == "joblib":
            take_a_gpu(Path(hydra.sweep.dir))
        verdict = _run(config, hydra, overrides, resumes=True)
    except Exception as error:
        is_expected = isinstance(error, FoxrlError | OSError)
        cause = str(error) if is_expected else f"{type(error).__name__}: {error}"
        log.error("%s%s", f"{name}: " * shares_screen, cause, exc_info=not is_expected)
        with suppress(FoxrlError, OSError):
            if not isinstance(error, Taken):
                path.mkdir(exist_ok=True)
                write_json(path / FAILURE, {"format": 1, "overrides": overrides, "cause": cause})
        raise JobEnded(BAD_INPUT if is_expected else CRASHED) from None
    if had_finished or shares_screen:
        done = "had finished, and is skipped" if had_finished else "finished"
        outcome = f"{verdict.verdict}, with a validation mean of {verdict.validation_mean:+.3f}"
        print(f"Job {hydra.job.num} {done}: {outcome}", flush=True)
    else:
        show_verdict(verdict, path)
    return verdict


def _run(config: DictConfig, hydra: Any, overrides: list[str], resumes: bool) -> Verdict:
    plain = plain_config(config, hydra.runtime.choices)
    records = {CONFIG: config, "hydra.yaml": {"hydra": hydra}, OVERRIDES: overrides}
    texts = {name: OmegaConf.to_yaml(record) for name, record in records.items()}
    folder = RunFolder(_folder_of(hydra), texts, resumes)
    if folder.has_begun and holds_another_run(folder.path, plain, keys_of(overrides)):
        raise taken(folder.path)
    if (folder.path / VERDICT).exists():
        return read_verdict(folder.path)
    settings = read_config(folder.path) if folder.has_begun else plain
    return start_job(settings, folder, keys_of(overrides), ends_process=hydra.mode is RunMode.RUN)


def _folder_of(hydra: Any) -> Path:
    """Hydra has expanded its name already, so a ${...} that is left is text."""
    runtime: Any = OmegaConf.to_container(hydra.runtime)
    return Path(runtime["output_dir"])


def show_verdict(verdict: Verdict, path: Path, as_json: bool = False) -> int:
    """Gives the exit status."""
    from foxrl.cli.table import verdict_table

    print(json.dumps(verdict.plain(), indent=2) if as_json else verdict_table(verdict, path), flush=True)
    return status_of(verdict)
