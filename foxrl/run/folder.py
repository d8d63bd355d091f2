"""A run's folder, which no later run may write into."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foxrl.errors import FoxrlError
from foxrl.files import write_whole

RECORD = ".hydra"
CHECKPOINT = "best.ckpt"
VERDICT = "verdict.json"
BLOTTER = "blotter.csv"
FILL = "fill.json"
MEMBERS = "members"
_OWN_NAMES = (
    RECORD,
    CHECKPOINT,
    VERDICT,
    BLOTTER,
    MEMBERS,
    "config.yaml",
    "provenance.json",
    "metrics.csv",
    "tensorboard",
)
_WAY_OUT = "Choose another with hydra.run.dir=... (for a sweep, hydra.sweep.dir=...)."


def unwritable(path: Path | str, cause: str | None) -> FoxrlError:
    return FoxrlError(f"Cannot write to the output folder {path}: {cause}. {_WAY_OUT}")


def taken(path: Path) -> FoxrlError:
    return FoxrlError(f"{path} already holds a run, and foxrl never overwrites one. {_WAY_OUT}")


class RunFolder:
    """`records` maps names in .hydra/ to their text. Nothing is written before `claim`."""

    def __init__(self, path: Path, records: Mapping[str, str]) -> None:
        self.path, self._records = path, records
        if not os.access(path, os.W_OK | os.X_OK):
            raise unwritable(path, "permission denied")
        if any((path / name).exists() for name in _OWN_NAMES):
            raise taken(path)

    def claim(self) -> None:
        """Making a folder is atomic, so of two runs that race for this one, one is refused."""
        try:
            (self.path / RECORD).mkdir()
        except FileExistsError:
            raise taken(self.path) from None
        except OSError as error:
            raise unwritable(self.path, error.strerror) from error
        for name, text in self._records.items():
            write_whole(self.path / RECORD / name, text)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_whole(path, json.dumps(content, indent=2, allow_nan=False) + "\n")
