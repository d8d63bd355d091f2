"""One run, from its settings to its verdict. Until there is a policy to train or test, it needs no torch."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foxrl.baselines.strategy import Strategy
from foxrl.config.job import JobConfig
from foxrl.cores import workers_limited_to
from foxrl.errors import naming
from foxrl.judge.pooling import JudgedRun
from foxrl.judge.result import Verdict
from foxrl.market.folds import AllSeen
from foxrl.market.opening import load_markets
from foxrl.market.rows import Market
from foxrl.messages import ProgressBar, heartbeat, in_turn, now_doing, quietly
from foxrl.problems.helpers import helped
from foxrl.problems.instruments import Prepared, prepare
from foxrl.problems.prepared import PreparedMarket
from foxrl.report.results import read_evidence
from foxrl.report.verdict_file import read_verdict
from foxrl.run.guards import collected_warnings, memory_errors_explained, memory_returned
from foxrl.run.strategy_run import StrategyRun
from foxrl.run.writing import count_look, write_results
from foxrl.store.folder import FOLDS, VERDICT, RunFolder

if TYPE_CHECKING:
    from foxrl.run.population import Population

log = logging.getLogger(__name__)

_Markets = Mapping[str, Market]
_Given = Mapping[str, Any] | Strategy | None


def start_job(
    config: Mapping[str, Any],
    folder: RunFolder,
    overridden: Collection[str],
    given: _Given = None,
    ends_process: bool = False,
) -> Verdict:
    """`given` a checkpoint or a strategy, it only judges. A folder with this run's beginning is resumed."""
    with folder, heartbeat(), memory_errors_explained(), nullcontext() if ends_process else memory_returned():
        job = JobConfig.of(config, overridden)
        with workers_limited_to(job.config.settings.compute.threads):
            return run(job, folder, given)


def run(job: JobConfig, folder: RunFolder, given: _Given, of_folds: _Markets | None = None) -> Verdict:
    """Load, tune the rules, train, test, judge, write. A fold gets the markets that its whole run loaded."""
    trained = given if isinstance(given, Mapping) else None
    config, began, walks = job.config, time.perf_counter(), bool(job.folds and not trained)
    with collected_warnings() as warnings, ExitStack() as helpers:
        now_doing("reading the data")
        markets = None if config.is_external else of_folds or load_markets(config)
        prepared = prepare(config, markets, trained) if markets else {}
        folds = range(job.folds) if walks else range(0)
        if markets and not of_folds:
            folds, waiting = (
                _folds_to_test(job, folder.path, markets) if walks else (folds, [*prepared.values()])
            )
            helpers.enter_context(helped(waiting))
            waiting.clear()  # each fold is prepared again in its turn, so that only one is held
        load_seconds = time.perf_counter() - began

        with closing(_contender(job, folder.path, prepared, given)) as contender:
            for symbol in in_turn(() if walks else prepared, "tuning the rules"):
                with naming(symbol) if prepared[symbol].placement else nullcontext():
                    prepared[symbol].tune_rules()
            contender.begin(folder)
            if walks:
                parts = list(_walk(job, folder.path, markets, given, folds))
            else:
                parts = contender.judged(load_seconds)
        looks = partial(count_look, folder.path) if of_folds is None else lambda _: None
        return write_results(folder.path, parts, warnings, walks, looks)


def _contender(job: JobConfig, folder: Path, prepared: Prepared, given: _Given) -> "Population | StrategyRun":
    if isinstance(given, Strategy):
        return StrategyRun(job, folder, prepared, given)
    now_doing("importing torch and Lightning")
    from foxrl.run.population import Population

    return Population(job, folder, prepared, given)


def _folds_to_test(job: JobConfig, folder: Path, markets: _Markets) -> tuple[range, list[PreparedMarket]]:
    """With the instruments of those that are not finished."""
    folds, waiting = range(job.folds), list[PreparedMarket]()
    for fold in range(job.folds):
        try:
            if not (folder / FOLDS / str(fold) / VERDICT).exists():
                waiting += quietly(partial(prepare, job.in_fold(fold).config, markets)).values()
        except AllSeen:
            log.info("Fold %d is left out, since seen_until covers its test", fold + 1)
            folds = folds[1:]
    return folds, waiting


def _walk(
    job: JobConfig, folder: Path, markets: _Markets | None, given: _Given, folds: Sequence[int]
) -> Iterator[JudgedRun]:
    time_left = ""
    for fold in folds:
        path, began = folder / FOLDS / str(fold), time.perf_counter()
        if not (path / VERDICT).exists():
            log.info("\nFold %d of %d%s", fold + 1, job.folds, time_left)
            with RunFolder(path, {}, resumes=True) as fold_folder, memory_returned():
                run(job.in_fold(fold), fold_folder, given, markets)
            seconds = (time.perf_counter() - began) * (job.folds - fold - 1)
            time_left = f", with about {ProgressBar.format_interval(seconds)} left"
        yield JudgedRun(f"{FOLDS}/{fold}", {}, read_verdict(path), read_evidence(path))
