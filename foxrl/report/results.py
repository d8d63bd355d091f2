"""Writes a run's evidence and page, and reads them again."""

import csv
import math
from pathlib import Path

from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.judge import evidence as stored
from foxrl.judge.evidence import Evidence
from foxrl.judge.result import Verdict
from foxrl.report.figures import Metrics
from foxrl.report.pages import RunFiles, run_page, signal_page
from foxrl.report.verdict_file import read_verdict
from foxrl.store.folder import (
    EVIDENCE,
    METRICS,
    PROVENANCE,
    REPORT,
    SIGNAL_PAGE,
    read_config,
    read_json,
    read_overrides,
    write_json,
)
from foxrl.upgrade import upgraded_evidence

_MOST_CURVES = 16


def write_evidence(folder: Path, evidence: Evidence) -> None:
    write_json(folder / EVIDENCE, evidence.plain(), indent=None)


def write_page(folder: Path, verdict: Verdict, evidence: Evidence) -> None:
    trained = _trained(folder, verdict)[:_MOST_CURVES]
    files = RunFiles(
        folder.resolve().name,
        verdict,
        read_config(folder),
        read_overrides(folder),
        read_json(folder / PROVENANCE),
        evidence,
        [_read_metrics(run_dir / METRICS) for run_dir in trained],
        verdict if trained[0] == folder else read_verdict(trained[0]),
    )
    if verdict.signal:
        write_whole(folder / SIGNAL_PAGE, signal_page(files.name, verdict))
    write_whole(folder / REPORT, run_page(files))


def read_evidence(folder: Path) -> Evidence:
    try:
        return Evidence.of(upgraded_evidence(read_json(folder / EVIDENCE, stored.FORMAT)))
    except (KeyError, TypeError, ValueError) as error:
        raise FoxrlError(f"{folder / EVIDENCE} is damaged.") from error


def _trained(folder: Path, verdict: Verdict) -> list[Path]:
    """The folders in which its policies trained, that of its checkpoint first."""
    if verdict.folds:
        folds = [folder / fold["folder"] for fold in reversed(verdict.folds)]
        return [_trained(fold_dir, read_verdict(fold_dir))[0] for fold_dir in folds]
    if population := verdict.population:
        chosen = [
            member["folder"] for member in population["members"] if member["values"] == population["chosen"]
        ]
        return [folder / name for name in dict.fromkeys([population["best_member"], *chosen])]
    return [folder]


def _read_metrics(path: Path) -> Metrics:
    """An evaluation has none."""
    metrics: dict[str, list[tuple[float, float]]] = {}
    if path.exists():
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                for name, text in row.items():
                    if text and math.isfinite(float(text)):
                        metrics.setdefault(name, []).append((float(row["round"]), float(text)))
    return metrics
