"""One run, from its settings to its verdict. Until there is a policy to train or test, it needs no torch."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from foxrl.config.job import JobConfig
from foxrl.cores import workers_limited_to
from foxrl.errors import naming
from foxrl.judge.pooling import JudgedRun
from foxrl.judge.result import Verdict
from foxrl.market.opening import load_markets
from foxrl.market.rows import Market
from foxrl.messages import ProgressBar, heartbeat, in_turn, now_doing, quietly
from foxrl.problems.helpers import helped
from foxrl.problems.instruments import prepare
from foxrl.problems.prepared import PreparedMarket
from foxrl.report.results import read_evidence
from foxrl.report.verdict_file import read_verdict
from foxrl.run.guards import collected_warnings, memory_errors_explained, memory_returned
from foxrl.run.writing import count_look, write_results
from foxrl.store.folder import FOLDS, VERDICT, RunFolder

log = logging.getLogger(__name__)

_Markets = Mapping[str, Market]


def start_job(
    config: Mapping[str, Any],
    folder: RunFolder,
    overridden: Collection[str],
    trained: Mapping[str, Any] | None = None,
    ends_process: bool = False,
) -> Verdict:
    """With `trained`, a checkpoint, it only judges. A folder that holds this run's beginning is resumed."""
    with folder, heartbeat(), memory_errors_explained(), nullcontext() if ends_process else memory_returned():
        job = JobConfig.of(config, overridden)
        with workers_limited_to(job.config.settings.compute.threads):
            return run(job, folder, trained)


def run(
    job: JobConfig, folder: RunFolder, trained: Mapping[str, Any] | None, of_folds: _Markets | None = None
) -> Verdict:
    """Load, tune the rules, train, test, judge, write. A fold gets the markets that its whole run loaded."""
    config, began, folds = job.config, time.perf_counter(), 0 if trained else job.folds
    with collected_warnings() as warnings, ExitStack() as helpers:
        now_doing("reading the data")
        markets = None if config.is_external else of_folds or load_markets(config)
        prepared = prepare(config, markets, trained) if markets else {}
        if markets and not of_folds:
            helpers.enter_context(
                helped(_of_folds_left(job, folder.path, markets) if folds else prepared.values())
            )
        load_seconds = time.perf_counter() - began

        now_doing("importing torch and Lightning")
        from foxrl.run.population import Population

        with closing(Population(job, folder.path, prepared, trained)) as population:
            for symbol in in_turn(() if folds else prepared, "tuning the rules"):
                with naming(symbol) if prepared[symbol].placement else nullcontext():
                    prepared[symbol].tune_rules()
            population.begin(folder)
            if folds:
                parts = list(_folds(job, folder.path, markets))
            else:
                policies = population.evaluated(trained) if trained else population.train()
                parts = population.judge(policies, population.test(policies), load_seconds)
        looks = partial(count_look, folder.path) if of_folds is None else lambda _: None
        return write_results(folder.path, parts, warnings, bool(folds), looks)


def _of_folds_left(job: JobConfig, folder: Path, markets: _Markets) -> Iterator[PreparedMarket]:
    for fold in range(job.folds):
        if not (folder / FOLDS / str(fold) / VERDICT).exists():
            yield from quietly(partial(prepare, job.in_fold(fold).config, markets)).values()


def _folds(job: JobConfig, folder: Path, markets: _Markets | None) -> Iterator[JudgedRun]:
    time_left = ""
    for fold in range(job.folds):
        path, began = folder / FOLDS / str(fold), time.perf_counter()
        if not (path / VERDICT).exists():
            log.info("\nFold %d of %d%s", fold + 1, job.folds, time_left)
            with RunFolder(path, {}, resumes=True) as fold_folder, memory_returned():
                run(job.in_fold(fold), fold_folder, None, markets)
            seconds = (time.perf_counter() - began) * (job.folds - fold - 1)
            time_left = f", with about {ProgressBar.format_interval(seconds)} left"
        yield JudgedRun(f"{FOLDS}/{fold}", {}, read_verdict(path), read_evidence(path))
