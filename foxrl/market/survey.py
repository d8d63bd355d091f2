"""A first pass over DBN files: checks every record, and finds the books that they hold."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.dbn import DbnFile
from foxrl.market.records import DAY_NS, Records, quoted, utc


@dataclass
class Book:
    """The records of one symbol from one publisher. A continuous symbol spans several instruments."""

    symbol: str
    publisher_id: int
    records: int = 0
    tick_nano: int = 0  # the greatest common divisor of its quotes
    instrument_ids: set[int] = field(default_factory=set)
    spans: dict[Path, tuple[int, int]] = field(default_factory=dict)  # first and last time in each file

    def __str__(self) -> str:
        return f"{self.symbol} (publisher {self.publisher_id}, {self.records:,} records)"

    def chunks(self) -> Iterator[Records]:
        for path in self._files_in_order():
            for symbol, publisher_id, records in _by_book(DbnFile(path)):
                if (symbol, publisher_id) == (self.symbol, self.publisher_id):
                    yield records

    def _files_in_order(self) -> list[Path]:
        paths = sorted(self.spans, key=self.spans.__getitem__)
        for earlier, later in pairwise(paths):
            if self.spans[later][0] < self.spans[earlier][1]:
                raise FoxrlError(
                    f"{earlier} and {later} both hold {self.symbol} at {utc(self.spans[later][0])}, so it "
                    "would count twice. Point loader.path at files that do not overlap."
                )
        return paths


def find_files(path: Path) -> list[DbnFile]:
    if not path.exists():
        raise FoxrlError(f"{path} does not exist. Point loader.path at a .dbn or .dbn.zst file or a folder.")
    if not path.is_dir():
        return [DbnFile(path)]
    candidates = sorted(
        found
        for found in path.rglob("*")
        # Names with a leading dot are the side files that macOS leaves on shared drives.
        if found.name.lower().endswith((".dbn", ".dbn.zst")) and not found.name.startswith(".")
    )
    files = [file for file in map(DbnFile, candidates) if file.schema != "definition"]
    if not files:
        raise FoxrlError(f"{path} holds no MBP-10 files. Point loader.path at .dbn or .dbn.zst files.")
    return files


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def survey(files: list[DbnFile]) -> list[Book]:
    """Every book in the files, the busiest first."""
    books: dict[tuple[str, int], Book] = {}
    for file in files:
        for symbol, publisher_id, records in _by_book(file):
            book = books.setdefault((symbol, publisher_id), Book(symbol, publisher_id))
            book.records += len(records)
            book.instrument_ids.update(np.unique(records["instrument_id"]).tolist())
            book.tick_nano = _refine_tick(book.tick_nano, records["levels"])
            first, last = int(records["ts_recv"][0]), int(records["ts_recv"][-1])
            book.spans[file.path] = (book.spans.get(file.path, (first,))[0], last)
    return sorted(books.values(), key=lambda book: -book.records)


def _refine_tick(tick_nano: int, levels: NDArray[Any]) -> int:
    prices = levels["price"][quoted(levels)]
    if tick_nano:
        prices = prices[prices % tick_nano != 0]
    return math.gcd(tick_nano, int(np.gcd.reduce(prices)))


def _by_book(file: DbnFile) -> Iterator[tuple[str, int, Records]]:
    names = _symbol_intervals(file)
    for records in file.chunks():
        day = np.minimum(records["ts_recv"] // DAY_NS, 0xFFFF)
        publisher = records["publisher_id"].astype(np.uint64)
        keys = records["instrument_id"].astype(np.uint64) << 32 | publisher << 16 | day
        groups: dict[tuple[str, int], list[int]] = {}
        for key in np.unique(keys).tolist():
            symbol = _symbol(names, instrument_id=key >> 32, day=key & 0xFFFF)
            groups.setdefault((symbol, key >> 16 & 0xFFFF), []).append(key)
        for (symbol, publisher_id), own in groups.items():
            yield symbol, publisher_id, records if len(groups) == 1 else records[np.isin(keys, own)]


def _symbol_intervals(file: DbnFile) -> dict[str, list[tuple[range, str]]]:
    """Instrument id to its names, each with the days since 1970 on which it holds."""
    names: dict[str, list[tuple[range, str]]] = {}
    requested_by_id = str(file.metadata.stype_in) == "instrument_id"
    epoch = date(1970, 1, 1)
    for requested, intervals in file.metadata.mappings.items():
        # A parent symbol may stand for several instruments at once, and those are not one book.
        in_order = sorted(intervals, key=lambda interval: interval["start_date"])
        is_parent = any(later["start_date"] < earlier["end_date"] for earlier, later in pairwise(in_order))
        for interval in intervals:
            days = range((interval["start_date"] - epoch).days, (interval["end_date"] - epoch).days)
            mapped = interval["symbol"]
            instrument_id, symbol = (requested, mapped) if requested_by_id else (mapped, requested)
            names.setdefault(instrument_id, []).append((days, instrument_id if is_parent else symbol))
    return names


def _symbol(names: dict[str, list[tuple[range, str]]], instrument_id: int, day: int) -> str:
    intervals = names.get(str(instrument_id), [])
    on_the_day = [symbol for days, symbol in intervals if day in days]
    # A record can fall just outside its header's dates; an id with one name keeps it.
    ever = list({symbol for _, symbol in intervals})
    return on_the_day[0] if on_the_day else ever[0] if len(ever) == 1 else str(instrument_id)
