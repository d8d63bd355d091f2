"""The side files of a Databento batch download. None is required."""

import csv
import json
import logging
from collections.abc import Callable, Collection
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

from foxrl.market.dataset.shards import File
from foxrl.market.formats.facts import Name
from foxrl.market.formats.streams import GET_AGAIN, BadFile
from foxrl.market.records import day_number

log = logging.getLogger(__name__)

SIDE_FILES = ("manifest.json", "metadata.json", "condition.json", "symbology.json", "symbology.csv")
_MOST_SIDE_FILE_BYTES = 1 << 28
_T = TypeVar("_T")


class BatchJob:
    def __init__(self, folder: Path, on_bad_file: Callable[[Path, BadFile], None]) -> None:
        self.folder, self._on_bad_file = folder, on_bad_file
        self._manifest = self._read("manifest.json", _manifest) or {}
        self._conditions = self._read("condition.json", _conditions) or {}
        self.parents = self._read("metadata.json", _parents) or []
        self.names = self._read("symbology.json", _names) or self._read("symbology.csv", _names_in_csv) or []

    def verify(self, file: File) -> None:
        """Only the manifest can reveal a cut between two frames."""
        size, sha256 = self._manifest.get(file.path.name, (None, None))
        if sha256 not in (None, file.sha256):
            cause = (
                f"has {file.stamp[0]:,} bytes, not the {size:,}"
                if size != file.stamp[0]
                else "lacks the hash"
            )
            raise BadFile(
                file.path, f"{cause} that manifest.json gives: it is cut, damaged or edited. {GET_AGAIN}"
            )

    def absent_files(self) -> list[str]:
        return sorted(
            name
            for name in self._manifest
            if name not in SIDE_FILES
            and not any((self.folder / form).exists() for form in (name, name.removesuffix(".zst")))
        )

    def degraded(self, days: Collection[int]) -> list[str]:
        """Those of these days that the vendor does not vouch for."""
        return [
            f"{day} ({condition})"
            for day, condition in self._conditions.items()
            if condition != "available" and day_number(day) in days
        ]

    def _read(self, name: str, parse: Callable[[str], _T]) -> _T | None:
        path = self.folder / name
        try:
            if not path.is_file() or path.stat().st_size > _MOST_SIDE_FILE_BYTES:
                return None
            return parse(path.read_text("utf-8-sig"))
        except (LookupError, TypeError, AttributeError):
            return None  # sound, and so somebody else's file of that name
        except (OSError, ValueError, RecursionError, csv.Error) as error:
            self._on_bad_file(path, BadFile(path, f"is damaged ({error}). {GET_AGAIN}"))
            return None


def _manifest(text: str) -> dict[str, tuple[int, str]]:
    return {
        Path(file["filename"]).name: (int(file["size"]), file["hash"].removeprefix("sha256:").lower())
        for file in json.loads(text)["files"]
    }


def _conditions(text: str) -> dict[date, str]:
    return {date.fromisoformat(day["date"]): str(day["condition"]) for day in json.loads(text)}


def _parents(text: str) -> list[str]:
    query = json.loads(text)["query"]
    return list(map(str, query["symbols"])) if query["stype_in"] == "parent" else []


def _names(text: str) -> list[Name]:
    symbology: dict[str, Any] = json.loads(text)
    names = []
    for requested, intervals in symbology["result"].items():
        for interval in intervals:
            pair = (requested, str(interval["s"]))
            instrument_id, symbol = pair if symbology.get("stype_in") == "instrument_id" else pair[::-1]
            first, stop = (day_number(date.fromisoformat(interval[key])) for key in ("d0", "d1"))
            names += [Name(int(instrument_id), symbol, (first, stop))] if instrument_id.isdecimal() else []
    return names


def _names_in_csv(text: str) -> list[Name]:
    rows = csv.DictReader(text.splitlines())
    dated = ((row, day_number(date.fromisoformat(row["date"]))) for row in rows)
    return [Name(int(row["instrument_id"]), row["raw_symbol"], (day, day + 1)) for row, day in dated]
