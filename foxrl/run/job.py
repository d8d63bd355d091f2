"""One run: check, load, train, judge, write. Or the same for a policy that is already trained."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from foxrl.config.idle import warn_of_idle_settings
from foxrl.config.job import JobConfig
from foxrl.files import write_whole
from foxrl.forking import begin_in_copies, in_copies
from foxrl.judge.evidence import Evidence
from foxrl.judge.pooling import JudgedRun, best_member, join, pool
from foxrl.judge.result import Verdict
from foxrl.judge.verdict import judge
from foxrl.learn.checkpoint import Stored, policies_in, policies_written
from foxrl.learn.plan import Member, Plan, members_of
from foxrl.messages import now_doing
from foxrl.problems.base import Problem, candidates_of, open_problem
from foxrl.report.results import read_evidence, write_evidence, write_page
from foxrl.report.verdict_file import read_verdict, write_verdict
from foxrl.run.guards import collected_warnings, memory_errors_explained, memory_returned
from foxrl.run.head_start import HeadStart
from foxrl.run.training import Training
from foxrl.store.folder import (
    CHECKPOINT,
    CONFIG,
    FOLDS,
    MEMBERS,
    PROGRESS,
    PROVENANCE,
    VERDICT,
    RunFolder,
    config_sha256,
    read_json,
    write_json,
)
from foxrl.store.looks import add_look
from foxrl.store.provenance import check_unchanged, name_changed_files, provenance

log = logging.getLogger(__name__)


def run_job(
    job: JobConfig, folder: RunFolder, trained: Stored | None, early: HeadStart, is_fold: bool = False
) -> Verdict:
    """Returns what it wrote to verdict.json. With `trained`, from `find_checkpoint`, it only judges.

    If the folder holds the beginning of this run, it goes on from there.
    """
    with collected_warnings() as warnings, memory_errors_explained():
        results = _run(job, folder, trained, early)
        looks = None if is_fold else _earlier_looks(results[-1].verdict, folder.path)
        for judged in results:
            judged.verdict.earlier_looks = looks
            judged.verdict.warnings = judged.verdict.warnings or [*early.warnings, *warnings]
        *members, whole = results
        _write(folder.path, whole, members)
        (folder.path / PROGRESS).unlink(missing_ok=True)
        return whole.verdict


def _run(job: JobConfig, folder: RunFolder, trained: Stored | None, early: HeadStart) -> list[JudgedRun]:
    """Any members, and then the whole run."""
    members = members_of(job, early.market.parts if early.market else None)
    plan, is_resumed = members[0].plan, folder.has_begun
    settings = plan.config.settings
    log.info("Engine: %s, because %s", plan.engine, plan.engine_reason)
    torch.set_num_threads(settings.compute.threads or 1)
    folds = settings.splits.folds if settings.splits.fold is None and not trained else None
    member_dirs = (
        [f"{MEMBERS}/{index}" for index in range(len(members))] if members[1:] and not folds else ["."]
    )
    began = time.perf_counter() - early.seconds
    now_doing("playing the baselines" if early.market else "reading the data")
    with closing(open_problem(plan, trained, early.market)) as problem:
        warn_of_idle_settings(plan.config, job.overridden, plan.engine, problem.provides)
        # It reads an agent's dataset, which may be refused.
        origins = provenance(plan.config, problem.origins(), bool(trained))
        is_migrated = is_resumed and check_unchanged(read_json(folder.path / PROVENANCE), origins)
        folder.claim()
        if is_migrated or not is_resumed:
            in_copies(
                lambda own: _describe(folder.path / own[0], own[1].plan.config.to_store(), origins, problem),
                [own for own in zip(member_dirs, members, strict=False) if own[0] != "."],
            )
            _describe(folder.path, job.to_store(), origins, problem)
        facts = _facts(plan, problem) | {"load_seconds": time.perf_counter() - began}
        if trained:
            name_changed_files(trained["run"] / PROVENANCE, origins)
            return [_evaluate(plan, problem, trained, folder.path, facts)]
        judged = [] if folds else _train(members, problem, folder.path, member_dirs, facts)
    if folds:
        del problem  # each fold opens its own
        judged = [_fold(job, folder.path, fold, folds) for fold in range(folds)]
        return [_whole_run(folder.path, judged[-1].folder, *join(judged))]
    if members[1:]:
        judged.append(_whole_run(folder.path, best_member(judged).folder, *pool(judged)))
    return judged


def _write(folder: Path, judged: JudgedRun, members: Sequence[JudgedRun] = ()) -> None:
    """The verdict comes last, since it marks the run as finished."""
    own = folder / judged.folder
    with ExitStack() as copies:  # a population's evidence takes as long as all of its members
        wait = begin_in_copies(copies, partial(write_evidence, own), [judged.evidence], most=len(members))
        in_copies(partial(_write, folder), members)
        write_page(own, judged.verdict, judged.evidence)
        wait()
    write_verdict(own, judged.verdict)


def _earlier_looks(verdict: Verdict, folder: Path) -> int | None:
    """It counts this one too, for later runs."""
    data = verdict.data
    if "test" not in data:
        return None
    symbols = (
        [] if data["synthetic"] else [data["name"], *(contract["symbol"] for contract in data["contracts"])]
    )
    first_ns, last_ns = (
        int(np.datetime64(data["test"][end].rstrip("Z"), "ns").astype(int)) for end in ("from", "to")
    )
    return add_look({*symbols, read_json(folder / PROVENANCE)["data_sha256"]}, first_ns, last_ns)


def _facts(plan: Plan, problem: Problem) -> dict[str, Any]:
    return problem.facts() | {
        "engine": plan.engine,
        "task": plan.config.name_in("task"),
        "seed": plan.config.settings.training.seed,
        "strict": plan.config.settings.backtest.strict,
        "phase": plan.config.experiment or "train",
        "population": None,
        "folds": None,
        "explanation": None,
    }


def _describe(folder: Path, config: Mapping[str, Any], origins: Mapping[str, Any], problem: Problem) -> None:
    """The config comes last, since it marks the run as begun."""
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / PROVENANCE, {**origins, "config_sha256": config_sha256(config)})
    settings = yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True)
    for name, text in {**problem.files, CONFIG: settings}.items():
        write_whole(folder / name, text)


def _train(
    members: Sequence[Member],
    problem: Problem,
    folder: Path,
    member_dirs: Sequence[str],
    facts: dict[str, Any],
) -> list[JudgedRun]:
    plans, folders = [member.plan for member in members], [folder / member_dir for member_dir in member_dirs]
    training = Training(plans, problem)
    summaries = training.fit(folder, folders)
    # What is judged is what was stored.
    stored = list(zip(plans, policies_written(folders, plans), folders, strict=True))
    evidence = problem.backtest(training.engine, candidates_of(problem, training.engine, stored))
    judged = [
        JudgedRun(
            member_dir,
            varied,
            Verdict.model_validate(
                dict(verdict) | summary | facts | {"seed": plan.config.settings.training.seed}
            ),
            member_evidence,
        )
        for (plan, varied), member_dir, summary, member_evidence, verdict in zip(
            members, member_dirs, summaries, evidence, in_copies(judge, evidence), strict=True
        )
    ]
    best = best_member(judged)
    plan, (policy, _), _ = stored[member_dirs.index(best.folder)]
    if plan.config.settings.backtest.explain:
        now_doing("finding which inputs the policy relies on")
        best.verdict.explanation = problem.explain(policy)
    return judged


def _evaluate(
    plan: Plan, problem: Problem, trained: Stored, folder: Path, facts: dict[str, Any]
) -> JudgedRun:
    policies = policies_in(trained, plan)
    engine = problem.engine(policies[0].network)
    (evidence,) = problem.backtest(engine, candidates_of(problem, engine, [(plan, policies, folder)]))
    verdict = Verdict.model_validate(dict(judge(evidence)) | facts | {"evaluation_of": str(trained["run"])})
    return JudgedRun(".", {}, verdict, evidence)


def _fold(job: JobConfig, folder: Path, fold: int, folds: int) -> JudgedRun:
    fold_dir = f"{FOLDS}/{fold}"
    if not (folder / fold_dir / VERDICT).exists():
        log.info("\nFold %d of %d", fold + 1, folds)
        with RunFolder(folder / fold_dir, {}, resumes=True) as fold_folder, memory_returned():
            run_job(job.in_fold(fold), fold_folder, None, HeadStart(), is_fold=True)
    return JudgedRun(fold_dir, {}, read_verdict(folder / fold_dir), read_evidence(folder / fold_dir))


def _whole_run(folder: Path, member_dir: str, verdict: Verdict, evidence: Evidence) -> JudgedRun:
    """The whole run, with the checkpoint of one of its parts."""
    write_whole(folder / CHECKPOINT, (folder / member_dir / CHECKPOINT).read_bytes())
    return JudgedRun(".", {}, verdict, evidence)
