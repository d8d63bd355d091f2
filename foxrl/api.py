"""foxrl from Python. The package gives these under its own name. Each imports torch only if it needs it."""

import html
import logging
import os
import re
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from foxrl.errors import FoxrlError, suggest
from foxrl.files import user_path
from foxrl.launch.given import Settings, split_settings, with_frames
from foxrl.launch.overrides import config_of, keys_of, values_of
from foxrl.launch.strategies import evaluate_strategy, is_a_run
from foxrl.messages import logging_to_stderr
from foxrl.report.verdict_file import read_verdict
from foxrl.run.job import start_job
from foxrl.signals import Stopped
from foxrl.store.folder import (
    BLOTTER,
    METRICS,
    OVERRIDES,
    REPORT,
    VERDICT,
    RunFolder,
    new_path,
    resume_command,
)
from foxrl.store.frames import ORDERS, frame_path, frames_saved

if TYPE_CHECKING:
    from pandas import DataFrame

    from foxrl.deploy.live import LivePolicy

Folder = str | os.PathLike[str]
_ONE_AT_A_TIME = threading.RLock()  # runs share Hydra, the log and torch's random state


class Run:
    """A finished run. In a notebook it shows as its report."""

    def __init__(self, folder: Folder) -> None:
        self.folder = user_path(os.fspath(folder)).absolute()
        if not (self.folder / VERDICT).is_file():
            raise FoxrlError(
                f"{self.folder} holds no finished run. foxrl resume finishes one that was stopped."
            )
        # As plain dicts, which raise KeyError.
        self.verdict: dict[str, Any] = read_verdict(self.folder).plain()

    def results(self) -> "DataFrame":
        """The mean and its 95% interval for the policy and each baseline, and the policy's lead over each."""
        leads = _table(self.verdict["policy_minus"]).add_prefix("lead_")
        return _table(self.verdict["test"]).join(leads)

    def stress(self) -> "DataFrame":
        """The policy's result on harder terms, and its lead over the benchmark there."""
        cases = self.verdict.get("stress") or ()
        results, leads = (
            _table({row["case"]: row[key] for row in cases}) for key in ("policy", "minus_benchmark")
        )
        return results.join(leads.add_prefix("lead_"))

    def costs(self, by: str | None = None) -> "DataFrame":
        """The cost analysis of parent orders, whole or `by` side, size or day. For quotes, the maker's."""
        analysis = self.verdict.get("cost_analysis") or self.verdict.get("maker_analysis")
        if not analysis:
            raise FoxrlError(
                f"{self.folder} has no cost analysis. Runs of task=execute and task=quote on one "
                "instrument do."
            )
        if by is None:
            return _table(analysis)
        if f"by_{by}" not in analysis["policy"]:
            ways = [key.removeprefix("by_") for key in analysis["policy"] if key.startswith("by_")]
            raise FoxrlError(f"by={by!r} is not possible. {suggest(str(by), ways)}")
        groups = {
            (name, key): group for name, own in analysis.items() for key, group in own[f"by_{by}"].items()
        }
        return _table(groups).rename_axis(["player", by])

    def blotter(self) -> "DataFrame":
        """The test episodes' orders and fills. Of members, folds or instruments, `folder` tells whose."""
        import pandas as pd

        blotter = self._joined(BLOTTER)
        return blotter.assign(time=pd.to_datetime(blotter["time"], utc=True, format="ISO8601"))

    def metrics(self) -> "DataFrame":
        """A row for each round of training."""
        return self._joined(METRICS)

    def by_symbol(self) -> "DataFrame":
        """For each instrument, in basis points: the policy's mean, and its lead over the benchmark."""
        if not (rows := self.verdict.get("by_symbol")):
            raise FoxrlError(f"{self.folder} has one instrument. For several, set loader.symbol=all.")
        results = _table({symbol: row["test"]["policy"] for symbol, row in rows.items()})
        leads = _table({symbol: row["policy_minus"][row["benchmark"]] for symbol, row in rows.items()})
        return results.join(leads.add_prefix("lead_")).assign(
            benchmark=[row["benchmark"] for row in rows.values()]
        )

    def export(self, out: Folder | None = None, settings: Settings = ()) -> Path:
        """The settings are as for `evaluate`, such as the loader.symbol of one instrument."""
        from foxrl.launch.evaluation import export_run

        with _typed(self.folder, settings) as typed:
            return export_run(self.folder, user_path(os.fspath(out)) if out else None, typed).path

    def _joined(self, name: str) -> "DataFrame":
        import pandas as pd

        if (self.folder / name).is_file():
            return pd.read_csv(self.folder / name)
        parts = {path.parent.relative_to(self.folder).as_posix(): path for path in self.folder.rglob(name)}
        if not parts:
            raise FoxrlError(f"{self.folder} has no {name}.")
        in_order = sorted(parts, key=lambda folder: list(map(int, re.findall(r"\d+", folder))))
        return pd.concat(
            [pd.read_csv(parts[folder]).assign(folder=folder) for folder in in_order], ignore_index=True
        )

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.verdict['verdict'].upper()}. {self.verdict['reason']}>"

    def _repr_html_(self) -> str:
        page = html.escape((self.folder / REPORT).read_text(encoding="utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 700px; border: 0"></iframe>'


def train(settings: Settings = (), folder: Folder | None = None, quiet: bool = False) -> Run:
    """Does what the command does. The settings are its words, or a mapping such as {"agent.gamma": 0.9}.

    In a mapping, loader.path, loader.trades, alpha.path and features.path may be DataFrames.
    """
    lines, frames = split_settings(settings)
    named = values_of([line for line in lines if line.startswith("hydra.run.dir=")])
    path = user_path(os.fspath(folder or named.get("hydra.run.dir") or new_path()))
    lines = with_frames(lines, frames, path)
    with _running(quiet, f"To go on: {resume_command(path)}"), frames_saved(frames, path):
        start_job(config_of(lines), RunFolder(path, {OVERRIDES: yaml.safe_dump(lines)}), keys_of(lines))
    return Run(path)


def evaluate(run: Any, settings: Settings = (), folder: Folder | None = None, quiet: bool = False) -> Run:
    """Judges your own strategy, or a run's policy on other terms, as `foxrl evaluate` does.

    A strategy is a function from a batch of Gymnasium observations to actions, a baseline object, or
    "FILE.py:NAME". Its settings are those of `train`.
    """
    (lines, frames), trained = split_settings(settings), user_path(os.fspath(run)) if is_a_run(run) else None
    named = values_of(lines).get("hydra.run.dir")
    path = user_path(os.fspath(folder or named or new_path("-evaluation"))).absolute()
    has_loader = bool(trained and frame_path(trained, "loader.path").is_file())
    lines = with_frames(lines, frames, path, has_loader)
    records = {OVERRIDES: yaml.safe_dump(lines)}
    with _running(quiet, "The evaluation was stopped."), frames_saved(frames, path):
        if trained:
            from foxrl.launch.evaluation import evaluate_run

            typed = {key: value for key, value in values_of(lines).items() if key != "hydra.run.dir"}
            evaluate_run(trained, typed, path, records)
        else:
            evaluate_strategy(run, lines, path, records)
    return Run(path)


def calibrate(
    orders: "Folder | DataFrame", settings: Settings = (), folder: Folder | None = None, quiet: bool = False
) -> dict[str, Any]:
    """Sets simulated fills beside a log's. It gives what `foxrl calibrate --json` prints."""
    from foxrl.launch.calibration import calibrate_into

    lines, frames = split_settings(settings)
    path = user_path(os.fspath(folder or values_of(lines).get("hydra.run.dir") or new_path("-calibration")))
    lines, is_file = with_frames(lines, frames, path), isinstance(orders, str | os.PathLike)
    table = user_path(os.fspath(orders)) if is_file else frame_path(path, ORDERS)
    with (
        _running(quiet, "The calibration was stopped."),
        frames_saved(frames | ({} if is_file else {ORDERS: orders}), path),
    ):
        return calibrate_into(path, table, config_of(lines)) | {"folder": str(path)}


def load_policy(
    run: Folder,
    instrument_id: int | None = None,
    publisher_id: int | None = None,
    seed: int = 0,
    paper: bool = True,
    stale_after: str | None = None,
    *,
    feed_shows_ours: bool | None = None,
    calendar: str | None = None,
    hours: str | None = None,
    timezone: str | None = None,
    symbol: str | None = None,
    settings: Settings = (),
) -> "LivePolicy":
    """It needs only the run's best.ckpt, and none of its data. The `seed` is of a flow map's noise.

    With `paper=False` decisions carry requests, and you report what becomes of them. A policy of several
    instruments needs the `symbol`. For one that is new to it, `settings` name the data of its earlier days.
    """
    from foxrl.deploy.live import LivePolicy
    from foxrl.deploy.trained import Trained
    from foxrl.launch.evaluation import stored_for_live

    with _typed(path := user_path(os.fspath(run)), settings) as typed:
        stored = stored_for_live(path, typed | ({"loader.symbol": symbol} if symbol else {}))
    trained = Trained(stored, calendar, hours, timezone)
    return LivePolicy(trained, instrument_id, publisher_id, seed, paper, stale_after, feed_shows_ours)


@contextmanager
def _typed(run: Path, settings: Settings) -> Iterator[dict[str, Any]]:
    """Changes to a run's settings, for work that has no folder of its own to keep DataFrames in."""
    (lines, frames), has_loader = split_settings(settings), frame_path(run, "loader.path").is_file()
    with tempfile.TemporaryDirectory() as folder, frames_saved(frames, Path(folder)):
        yield values_of(with_frames(lines, frames, Path(folder), has_loader))


@contextmanager
def _running(quiet: bool, after_ctrl_c: str) -> Iterator[None]:
    try:
        with _ONE_AT_A_TIME, logging_to_stderr(logging.WARNING if quiet else logging.INFO):
            yield
    except Stopped as stopped:
        raise (KeyboardInterrupt(after_ctrl_c) if stopped.is_ctrl_c else SystemExit(stopped.status)) from None


def _table(rows: Mapping[Any, Mapping[str, Any]]) -> "DataFrame":
    """Of each row's numbers. Null becomes NaN."""
    import pandas as pd

    def numbers(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        for name, value in row.items():
            if isinstance(value, Mapping) and not name.startswith("by_"):
                yield from numbers(value, f"{prefix}{name}_")
            elif isinstance(value, int | float | None):
                yield prefix + name, value

    return pd.DataFrame([dict(numbers(row)) for row in rows.values()], pd.Index(list(rows)), dtype=float)
