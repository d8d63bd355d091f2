"""A run's files: those that mark it as begun, and those that mark it as finished."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from foxrl.config.run import RunConfig
from foxrl.cores import in_threads
from foxrl.files import write_whole, yaml_text
from foxrl.judge.pooling import JudgedRun, best_member, join, pool
from foxrl.judge.result import Verdict
from foxrl.report.results import write_evidence, write_page
from foxrl.report.verdict_file import write_verdict
from foxrl.store.folder import CHECKPOINT, CONFIG, PROGRESS, PROVENANCE, config_sha256, read_json, write_json
from foxrl.store.looks import add_look


def write_beginning(
    folder: Path, config: Mapping[str, Any], origins: Mapping[str, Any], files: Mapping[str, str]
) -> None:
    """The config comes last, since it marks the run as begun."""
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / PROVENANCE, {**origins, "config_sha256": config_sha256(config)})
    for name, text in {**files, CONFIG: yaml_text(dict(config))}.items():
        write_whole(folder / name, text)


def terms_of(config: RunConfig, engine: str, load_seconds: float) -> dict[str, Any]:
    """The keys of verdict.json that every run has."""
    return dict.fromkeys(("population", "folds", "explanation")) | {
        "engine": engine,
        "task": config.name_in("task"),
        "load_seconds": load_seconds,
        "strict": config.settings.backtest.strict,
        "phase": config.experiment or "train",
        "seed": config.settings.training.seed,
    }


def write_results(
    folder: Path,
    parts: Sequence[JudgedRun],
    warnings: Sequence[str],
    are_folds: bool,
    earlier_looks: Callable[[Verdict], int | None],
) -> Verdict:
    """`parts` are the run itself, or its members, or its folds. Those have written their own results."""
    whole, members = parts[0], parts if parts[1:] and not are_folds else []
    if are_folds or members:
        whole = JudgedRun(".", {}, *(join(parts) if are_folds else pool(parts)))
        chosen = parts[-1] if are_folds else best_member(parts)
        if not whole.verdict.strategy:
            write_whole(folder / CHECKPOINT, (folder / chosen.folder / CHECKPOINT).read_bytes())
    looks = earlier_looks(whole.verdict)
    for judged in (*members, whole):
        judged.verdict.earlier_looks = looks
        judged.verdict.warnings = list(dict.fromkeys([*warnings, *judged.verdict.warnings]))
    in_threads(partial(_write, folder), members)
    _write(folder, whole)
    (folder / PROGRESS).unlink(missing_ok=True)
    return whole.verdict


def _write(folder: Path, judged: JudgedRun) -> None:
    """The verdict comes last, since it marks the run as finished."""
    write_evidence(folder / judged.folder, judged.evidence)
    write_page(folder / judged.folder, judged.verdict, judged.evidence)
    write_verdict(folder / judged.folder, judged.verdict)


def count_look(folder: Path, verdict: Verdict) -> int | None:
    """Gives the earlier ones at its test span."""
    data = verdict.data
    if "test" not in data:
        return None
    names = [
        data["name"],
        *data.get("instruments", ()),
        *(contract["symbol"] for contract in data["contracts"]),
    ]
    symbols = [] if data["synthetic"] else names
    first_ns, last_ns = (
        int(np.datetime64(data["test"][end].rstrip("Z"), "ns").astype(int)) for end in ("from", "to")
    )
    return add_look({*symbols, read_json(folder / PROVENANCE)["data_sha256"]}, first_ns, last_ns)
