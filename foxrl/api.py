"""foxrl from Python. The package gives these under its own name. Each imports torch only if it needs it."""

import html
import json
import logging
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.launch.overrides import config_of, keys_of, quoted, values_of
from foxrl.launch.starting import start_job
from foxrl.messages import logging_to_stderr
from foxrl.signals import Stopped
from foxrl.store.folder import OVERRIDES, REPORT, VERDICT, RunFolder, new_path, read_json

if TYPE_CHECKING:
    from foxrl.deploy.live import LivePolicy

Folder = str | os.PathLike[str]


class Run:
    """A finished run. In a notebook it shows as its report."""

    def __init__(self, folder: Folder) -> None:
        self.folder = user_path(os.fspath(folder)).absolute()
        if not (self.folder / VERDICT).is_file():
            raise FoxrlError(
                f"{self.folder} holds no finished run. foxrl resume finishes one that was stopped."
            )
        # As plain dicts, which raise KeyError.
        self.verdict: dict[str, Any] = json.loads(json.dumps(read_json(self.folder / VERDICT)))

    def export(self, out: Folder | None = None) -> Path:
        from foxrl.launch.evaluation import export_run

        return export_run(self.folder, user_path(os.fspath(out)) if out else None, {}).path

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.verdict['verdict'].upper()}. {self.verdict['reason']}>"

    def _repr_html_(self) -> str:
        page = html.escape((self.folder / REPORT).read_text(encoding="utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 700px; border: 0"></iframe>'


def train(
    settings: str | Sequence[str] | Mapping[str, Any] = (), folder: Folder | None = None, quiet: bool = False
) -> Run:
    """Does what the command does. The settings are its words, or a mapping such as {"agent.gamma": 0.9}."""
    if isinstance(settings, Mapping):
        settings = [f"{key}={_as_override(value)}" for key, value in settings.items()]
    lines = shlex.split(settings) if isinstance(settings, str) else list(settings)
    config, named = config_of(lines), values_of([line for line in lines if line.startswith("hydra.run.dir=")])
    path = user_path(os.fspath(folder or named.get("hydra.run.dir") or new_path()))
    try:
        with logging_to_stderr(logging.WARNING if quiet else logging.INFO):
            start_job(config, RunFolder(path, {OVERRIDES: yaml.safe_dump(lines)}), keys_of(lines))
    except Stopped as stopped:
        raise (
            KeyboardInterrupt(f"To go on: foxrl resume {path}")
            if stopped.is_ctrl_c
            else SystemExit(stopped.status)
        ) from None
    return Run(path)


def load_policy(
    run: Folder,
    instrument_id: int | None = None,
    publisher_id: int | None = None,
    seed: int = 0,
    paper: bool = True,
    stale_after: str | None = None,
) -> "LivePolicy":
    """It needs only the run's best.ckpt, and none of its data. The `seed` is of a flow map's noise.

    With `paper=False` decisions carry requests, and you report what becomes of them.
    """
    from foxrl.deploy.live import LivePolicy

    return LivePolicy(run, instrument_id, publisher_id, seed, paper, stale_after)


def _as_override(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_override, value))}]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return quoted(os.path.expanduser(value)) if isinstance(value, str | os.PathLike) else str(value)  # noqa: PTH111
