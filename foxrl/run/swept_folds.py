"""Folds that ran as the jobs of a sweep, pooled into the run that one process would have written."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from foxrl.errors import FoxrlError
from foxrl.judge.leaderboard import settings_that_matter
from foxrl.judge.pooling import JudgedRun
from foxrl.report.results import read_evidence
from foxrl.report.standing import jobs_in
from foxrl.report.verdict_file import read_verdict
from foxrl.run.writing import write_beginning, write_results
from foxrl.store.folder import EVIDENCE, FILL, FOLDS, POOLED, PROVENANCE, read_config, read_json


def pool_folds(folder: Path) -> dict[Path, list[Path]]:
    """Gives each pooled run with its jobs. It is named after the first of them."""
    pooled = {jobs[0].parent / POOLED / jobs[0].name: jobs for jobs in _whole_walks(folder)}
    for path, jobs in pooled.items():
        if not path.exists():
            _write(path, jobs)
        for fold, job in enumerate(jobs):
            copy = path / FOLDS / str(fold) / EVIDENCE
            if not copy.is_file() or copy.read_bytes() != (job / EVIDENCE).read_bytes():
                raise FoxrlError(
                    f"{path} was not pooled from {job}, and foxrl never overwrites a run. Move it."
                )
    return pooled


def _whole_walks(folder: Path) -> Iterator[list[Path]]:
    """Finished jobs that differ only in `fold`, where none is missing."""
    walks: dict[tuple[int, str], dict[int, Path]] = {}
    for job in jobs_in(folder):
        with suppress(FoxrlError):  # the leaderboard says what is wrong with it
            config, origins = read_config(job), read_json(job / PROVENANCE)
            if config["fold"] is not None and job != folder and not read_verdict(job).evaluation_of:
                settings = sorted(settings_that_matter(config | {"fold": None}).items())
                alike = repr([job.parent, settings, origins["data_sha256"], origins.get("inputs_xxh3")])
                walks.setdefault((config["folds"], alike), {}).setdefault(config["fold"], job)
    for (folds, _), jobs in walks.items():
        if len(jobs) == folds:
            yield [jobs[fold] for fold in range(folds)]


def _write(path: Path, jobs: Sequence[Path]) -> None:
    """Whole, or not at all."""
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft, last, folds = Path(scratch, path.name), jobs[-1], []
        for fold, job in enumerate(jobs):
            shutil.copytree(job, draft / (name := f"{FOLDS}/{fold}"))
            folds.append(JudgedRun(name, {}, read_verdict(job), read_evidence(job)))
        files = {FILL: (last / FILL).read_text("utf-8")} if (last / FILL).exists() else {}
        write_beginning(draft, read_config(last) | {"fold": None}, read_json(last / PROVENANCE), files)
        # Each job has counted its own look.
        looks = max(fold.verdict.earlier_looks or 0 for fold in folds)
        write_results(draft, folds, [], are_folds=True, earlier_looks=lambda _: looks)
        draft.rename(path)
