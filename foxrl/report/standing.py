"""Finds the runs under a folder, and writes the page that ranks them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.judge.leaderboard import Leaderboard, Trial, rank
from foxrl.judge.result import Verdict
from foxrl.report.pages import Failure, sweep_page, sweep_table
from foxrl.report.results import read_evidence, write_page
from foxrl.report.verdict_file import read_verdict
from foxrl.store.folder import (
    FAILURE,
    POOLED,
    PROVENANCE,
    REPORT,
    SWEEP,
    VERDICT,
    read_config,
    read_json,
    read_overrides,
    resume_command,
)

LEADERBOARD = "leaderboard.csv"


class SweepStanding(NamedTuple):
    board: Leaderboard
    failures: list[Failure]
    missing: int  # jobs that never started


def report(folder: Path, pooled: Mapping[Path, Sequence[Path]]) -> SweepStanding | None:
    """Writes report.html. For one run there is no standing. A `pooled` run stands for its jobs."""
    if (folder / VERDICT).is_file():
        try:
            write_page(folder, read_verdict(folder), read_evidence(folder))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise FoxrlError(f"{folder / VERDICT} or a file beside it is damaged: {error!r}") from error
        return None
    if (folder / PROVENANCE).is_file():
        raise FoxrlError(f"The run in {folder} has no verdict yet. To finish it: {resume_command(folder)}")
    jobs = list(jobs_in(folder))
    if not jobs and not (folder / SWEEP).is_file():
        cause = "holds no runs" if folder.is_dir() else "is not a folder"
        raise FoxrlError(f"{folder} {cause}. Give the folder of a run or of a sweep.")
    trials: list[Trial] = []
    failures = []
    folds = {job for own in pooled.values() for job in own}
    for job in (job for job in jobs if job not in folds):
        try:
            found = _trials(folder, job)
        except (FoxrlError, KeyError, TypeError) as error:
            cause = str(error) if isinstance(error, FoxrlError) else f"Its {VERDICT} is damaged."
            found = Failure(job.relative_to(folder).as_posix(), [], cause)
        if isinstance(found, Failure):
            failures.append(found)
        else:
            trials += found
    planned = read_json(folder / SWEEP)["jobs"] if (folder / SWEEP).is_file() else None
    standing = SweepStanding(
        rank(trials, len(failures)),
        failures,
        max((planned or 0) - (len(jobs) - len(pooled)), 0),
    )
    write_whole(folder / LEADERBOARD, sweep_table(standing.board, failures))
    write_whole(folder / REPORT, sweep_page(folder.resolve().name, *standing))
    return standing


def jobs_in(folder: Path) -> Iterator[Path]:
    """At any depth, and numbered ones in their order."""
    for parent, children, files in os.walk(folder):
        if {VERDICT, PROVENANCE, FAILURE} & set(files):
            children.clear()
            yield Path(parent)
        if Path(parent).name == POOLED:  # a hidden folder there is a draft
            children[:] = [name for name in children if not name.startswith(".")]
        children.sort(key=lambda name: (len(name), name))


def _trials(root: Path, job: Path) -> list[Trial] | Failure:
    name = job.relative_to(root).as_posix()
    if not (job / VERDICT).is_file():
        if (job / FAILURE).is_file():
            failure = read_json(job / FAILURE)
            return Failure(name, failure["overrides"], failure["cause"])
        return Failure(
            name,
            read_overrides(job),
            "This job was stopped, or is still running. If stopped, use foxrl resume.",
        )
    verdict = read_verdict(job)
    if verdict.evaluation_of:
        return []
    if verdict.population:
        member_dirs = [
            (f"{name}/{member['folder']}", member["validation_mean"], 1)
            for member in verdict.population["members"]
        ]
    else:
        member_dirs = [(name, verdict.validation_mean, _members_a_fold(job, verdict))]
    data = bool(verdict.data.get("synthetic")), read_json(job / PROVENANCE)["data_sha256"]
    return [
        Trial(
            member_dir, read_config(root / member_dir), mean, read_evidence(root / member_dir), tries, *data
        )
        for member_dir, mean, tries in member_dirs
    ]


def _members_a_fold(job: Path, verdict: Verdict) -> int:
    population = verdict.folds and read_verdict(job / verdict.folds[0]["folder"]).population
    return len(population["members"]) if population else 1
