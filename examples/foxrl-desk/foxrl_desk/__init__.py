"""A desk's own parts for foxrl: a vendor's reader, a feature, a baseline and a reward."""

import csv
import gzip
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from foxrl import FoxrlError
from foxrl.slots import FileLoader, Orders, Parent, Rows, Situation, blank_records

COLUMNS = ["time", "bid", "ask", "bid_size", "ask_size", "trade_price", "trade_size"]
SIZE_OF = {"bid": "bid_size", "ask": "ask_size", "trade_price": "trade_size"}
EMPTY = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]
FINISHED_BOOK, LARGEST = 128, 4e9  # a record holds no larger size


class DeskCsv(FileLoader):
    """Each line has the best quotes, after any trade on that line. A sale's size is negative."""

    suffixes, day_start, version = (".csv", ".csv.gz"), "00:00 UTC", 2

    def records(self, path: Path) -> Iterator[np.ndarray]:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        try:
            with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
                lines = lines_of(file)
                while chunk := dict(islice(lines, 100_000)):
                    yield records_of(pd.DataFrame(list(chunk.values()), list(chunk), COLUMNS))
        except UnicodeError as error:
            raise FoxrlError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
        except (ValueError, csv.Error, EOFError, gzip.BadGzipFile) as error:
            raise FoxrlError(f"Cannot read {path}: {error}") from error


def lines_of(file: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells. pandas.read_csv would pad a short line, and may cut a long one."""
    reader = csv.reader(file, skipinitialspace=True, strict=True)
    lines = (cells for cells in reader if "".join(cells).strip())
    first = next(lines, [])
    header = [name.strip().lower().replace(" ", "_") for name in first]
    if wrong := [name for name in COLUMNS if header.count(name) != 1]:
        raise ValueError(
            f"its first line, {','.join(first)[:100]!r}, lacks or repeats {', '.join(wrong)}. "
            f"The file must start with a header, separated by commas: {','.join(COLUMNS)}"
        )
    places = [header.index(name) for name in COLUMNS]
    for cells in lines:
        if len(cells) != len(header):
            raise ValueError(f"line {reader.line_num} has {len(cells)} cells, and the header {len(header)}.")
        yield reader.line_num, [cells[place].strip() for place in places]


def records_of(lines: pd.DataFrame) -> np.ndarray:
    def require(is_good: pd.Series, name: str, expected: str) -> None:
        if not is_good.all():
            line = is_good.idxmin()
            raise ValueError(f"line {line} has {name} {lines.at[line, name]!r}. It should be {expected}.")

    times = pd.to_datetime(lines["time"], utc=True, format="ISO8601", errors="coerce")
    require(times.notna(), "time", "an ISO 8601 time, such as 2024-01-02T10:00:00.5Z")
    numbers = lines[COLUMNS[1:]].apply(pd.to_numeric, errors="coerce").astype(float)
    for name, values in numbers.items():
        require((values.abs() < LARGEST) | lines[name].isin(EMPTY), name, "a plain number, such as -1234.5")
    for price, size in SIZE_OF.items():
        lots = numbers[size].fillna(0)
        require(lots % 1 == 0, size, "a whole number")
        require((lots >= 0) | (size == "trade_size"), size, "zero or more")
        require(numbers[price].notna() | (lots == 0), price, f"a price, since the line has a {size}")
        require(numbers[size].notna() | numbers[price].isna(), size, f"a size, since the line has a {price}")

    records, cells = blank_records(len(lines)), numbers.fillna(0).to_numpy()
    records["ts_recv"], records["flags"] = times.dt.as_unit("ns").astype("int64"), FINISHED_BOOK
    touch, is_quoted, traded = records["levels"][:, 0], cells[:, 2:4] > 0, cells[:, 5]
    touch["price"][is_quoted], touch["size"] = np.round(cells[:, :2] * 1e9)[is_quoted], cells[:, 2:4]
    records["action"], records["side"] = np.where(traded, b"T", b"M"), np.where(traded > 0, b"B", b"A")
    records["price"], records["size"] = np.round(cells[:, 4] * 1e9), np.abs(traded)
    return records


class TradeSign:
    """+1 if buyers took more than sellers in the last row with trades, and -1 if sellers did."""

    columns = signed = ("last",)

    def __init__(self) -> None:
        self.last = 0.0

    def compute(self, rows: Rows) -> np.ndarray:
        signs = np.sign(rows.bought - rows.sold)
        known = np.where((signs != 0) | rows.is_first, signs, np.nan)
        carried = pd.Series(known).ffill().fillna(self.last).to_numpy()
        self.last = carried[-1]
        return carried[:, None]


class Pov:
    """Crosses the spread to keep its lots at the share `rate` of all that trade."""

    def choices(self, parent: Parent) -> dict[str, tuple[float, ...]] | None:
        return {"rate": (0.1, 0.02, 0.05, 0.2)} if parent.shows_volume else None

    def orders(self, parent: Parent, now: Situation, rate: float) -> Orders:
        behind = np.floor(rate / (1 - rate) * now.volume) - (parent.lots - now.lots_left)
        return Orders(cross=behind.clip(0, now.lots_left).astype(int) * ~now.is_in_flight)


@dataclass
class PreferResting:
    """The money, less a charge for the share of the parent that took liquidity."""

    taker_charge: float

    def rewards(self, ledger: np.ndarray, max_position: int) -> np.ndarray:
        return ledger["money"] - self.taker_charge * ledger["taker_lots"] / max_position
