"""Writes verdict.json, and reads that of any release."""

from pathlib import Path

from pydantic import ValidationError

from foxrl.errors import FoxrlError
from foxrl.judge.result import FORMAT, Verdict
from foxrl.store.folder import VERDICT, read_json, write_json


def write_verdict(folder: Path, verdict: Verdict) -> None:
    write_json(folder / VERDICT, verdict.plain())


def read_verdict(folder: Path) -> Verdict:
    try:
        return Verdict.model_validate(read_json(folder / VERDICT, FORMAT))
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise FoxrlError(f"{folder / VERDICT} is damaged: its key {key} is missing or wrong.") from None
