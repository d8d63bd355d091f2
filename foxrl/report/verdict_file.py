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
        verdict = Verdict.model_validate(read_json(folder / VERDICT, FORMAT))
    except ValidationError as error:
        raise _damaged(folder, ".".join(map(str, error.errors()[0]["loc"]))) from None
    if verdict.result_split and not verdict.limit_orders:  # a task on a market has both
        raise _damaged(folder, "limit_orders")
    return verdict


def _damaged(folder: Path, key: str) -> FoxrlError:
    return FoxrlError(f"{folder / VERDICT} is damaged: its key {key} is missing or wrong.")
