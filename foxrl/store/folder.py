"""A run's folder, which only that run may write into."""

import hashlib
import json
import os
import secrets
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any, NoReturn
from urllib.parse import quote

import yaml
from filelock import FileLock, Timeout

from foxrl.errors import FoxrlError, check_format
from foxrl.files import parse_yaml, remove_partial_files, write_whole
from foxrl.upgrade import is_same_run, upgraded_config, upgraded_provenance

RECORD = ".hydra"
OVERRIDES = "overrides.yaml"
CONFIG = "config.yaml"
PROVENANCE = "provenance.json"
CHECKPOINT = "best.ckpt"
PROGRESS = "last.ckpt"
METRICS = "metrics.csv"
TENSORBOARD = "tensorboard"
BLOTTER = "blotter.csv"
FILL = "fill.json"
EVIDENCE = "evidence.json"
REPORT = "report.html"
SIGNAL_PAGE = "signal.html"
VERDICT = "verdict.json"
FAILURE = "failure.json"
SWEEP = "sweep.json"
MEMBERS = "members"
FOLDS = "folds"
POOLED = "pooled"
SYMBOLS = "symbols"
FRAMES = "frames"
_OWN_NAMES = (
    *(RECORD, CONFIG, PROVENANCE, CHECKPOINT, PROGRESS, METRICS, TENSORBOARD),
    *(BLOTTER, EVIDENCE, REPORT, SIGNAL_PAGE, VERDICT, SWEEP, MEMBERS, FOLDS, SYMBOLS),
)
_WAY_OUT = "Choose another with hydra.run.dir=... (for a sweep, hydra.sweep.dir=...)."


class Taken(FoxrlError):
    """The folder is another run's, so not even a failure may be written into it."""


def unwritable(path: Path | str, cause: str | None) -> FoxrlError:
    return FoxrlError(f"Cannot write to the output folder {path}: {cause}. {_WAY_OUT}")


def file_name_of(symbol: str) -> str:
    """Such as BTC%2FUSD. It is never one of dots alone."""
    return quote(symbol, safe="") if symbol.strip(".") else "%2E" * len(symbol)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable(path, error.strerror) from error


def is_unfinished(path: Path) -> bool:
    return (path / CONFIG).exists() and not (path / VERDICT).exists()


def resume_command(path: Path) -> str:
    return shlex.join(["foxrl", "resume", str(path)])


def taken(path: Path) -> Taken:
    resume = f" To finish this one: {resume_command(path)}" * is_unfinished(path)
    return Taken(f"{path} already holds a run, and foxrl never overwrites one. {_WAY_OUT}{resume}")


def new_path(suffix: str = "") -> Path:
    return Path(f"outputs/{datetime.now():%Y-%m-%d/%H-%M-%S}-{secrets.token_hex(3)}{suffix}")


class RunFolder:
    """`records` maps names in .hydra/ to their text. Nothing is written before `claim`.

    With `resumes`, it may hold the beginning of the same run. Leaving it removes a folder that stayed empty.
    """

    def __init__(self, path: Path, records: Mapping[str, str], resumes: bool = False) -> None:
        self.path, self._records, self._resumes = path.absolute(), records, resumes
        self._lock = FileLock(self.path / RECORD / "lock", blocking=False)
        make_folder(path)
        if not os.access(path, os.W_OK | os.X_OK):
            raise unwritable(path, "permission denied")
        self._refuse_if_taken()

    def _refuse_if_taken(self) -> None:
        """A run that was killed before it wrote its config has left nothing of value."""
        found, record = {name for name in _OWN_NAMES if (self.path / name).exists()}, self.path / RECORD
        is_ours = record.is_dir() and (  # any program that uses Hydra makes such a folder
            not (record / CONFIG).exists() or b"latency_us" in (record / CONFIG).read_bytes()
        )
        if not self._resumes and found - ({RECORD, PROVENANCE, MEMBERS} if is_ours else set()):
            raise taken(self.path)

    @property
    def has_begun(self) -> bool:
        return (self.path / CONFIG).exists()

    def claim(self) -> None:
        """Of two runs that race for this folder, one is refused."""
        try:
            (self.path / RECORD).mkdir(exist_ok=True)
            with suppress(NotImplementedError):  # some network file systems have no locks
                self._lock.acquire()
        except FileExistsError:
            raise taken(self.path) from None
        except Timeout:
            raise Taken(f"The run in {self.path} is still going, in another process.") from None
        except OSError as error:
            raise unwritable(self.path, error.strerror) from error
        self._refuse_if_taken()
        remove_partial_files(self.path)
        (self.path / FAILURE).unlink(missing_ok=True)
        for name, text in self._records.items() if not self.has_begun else ():
            write_whole(self.path / RECORD / name, text)

    def __enter__(self) -> "RunFolder":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._lock.release(force=True)
        with suppress(OSError):
            self.path.rmdir()


class _Stored(dict[str, Any]):
    def __init__(self, path: Path, content: Mapping[str, Any]) -> None:
        super().__init__(content)
        self._path = path

    def __missing__(self, key: str) -> NoReturn:
        raise FoxrlError(f"{self._path} is damaged: it lacks the key {key}.")


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = 2) -> None:
    write_whole(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def read_json(path: Path, known_format: int = 1) -> dict[str, Any]:
    """Asking it for a key that it lacks, at any depth, is an error that names the file."""
    content: dict[str, Any] = _read(path, partial(json.loads, object_hook=partial(_Stored, path)), "format")
    check_format(path, content["format"], known_format)
    return content


def read_provenance(folder: Path) -> dict[str, Any]:
    return upgraded_provenance(read_json(folder / PROVENANCE))


def read_config(folder: Path) -> dict[str, Any]:
    """With the keys that were added since it was stored."""
    return upgraded_config(_stored_config(folder))


def config_sha256(config: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(config, sort_keys=True, default=str).encode()).hexdigest()


def refuse_edited_config(folder: Path) -> None:
    """Its values count, and not their layout."""
    stored, kept = _stored_config(folder), read_provenance(folder)["config_sha256"]
    if kept not in (None, config_sha256(stored)):
        raise FoxrlError(
            f"{folder / CONFIG} was edited after the run began, and a run keeps its settings. Put it back "
            "as it was, or start a new run."
        )


def holds_another_run(folder: Path, composed: Mapping[str, Any], typed: Collection[str]) -> bool:
    return not is_same_run(_stored_config(folder), composed, typed)


def _stored_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = _read(folder / CONFIG, parse_yaml, "plugins")
    return config


def read_overrides(folder: Path) -> list[str]:
    """As typed."""
    path = folder / RECORD / OVERRIDES
    return list(map(str, _read(path, parse_yaml))) if path.exists() else []


def _read(path: Path, parse: Any, key: str | None = None) -> Any:
    try:
        content = parse(path.read_bytes())
        if not (key in content if key else isinstance(content, list)):
            raise ValueError(key)
    except OSError as error:
        raise FoxrlError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, yaml.YAMLError) as error:
        raise FoxrlError(f"{path} is damaged, or was not written by foxrl.") from error
    return content
