"""A desk's own parts for foxrl: a vendor's reader, a feature, a baseline and a reward."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from foxrl import FoxrlError
from foxrl.slots import FileLoader, Orders, Parent, Rows, Situation, blank_records

COLUMNS = ["time", "bid", "ask", "bid_size", "ask_size", "trade_price", "trade_size"]
FINISHED_BOOK = 128


class DeskCsv(FileLoader):
    """Each line has the best quotes, after any trade on that line. A sale's size is negative."""

    suffixes, day_start = (".csv", ".csv.gz"), "00:00 UTC"

    def records(self, path: Path) -> Iterator[np.ndarray]:
        try:
            for lines in pd.read_csv(path, usecols=COLUMNS, index_col=False, chunksize=100_000):
                yield records_of(lines)
        except ValueError as error:
            raise FoxrlError(f"{path} should be a UTF-8 CSV of {', '.join(COLUMNS)}: {error}") from error


def records_of(lines: pd.DataFrame) -> np.ndarray:
    times = pd.to_datetime(lines["time"], utc=True, format="ISO8601")
    numbers = lines[COLUMNS[1:]].astype(float).fillna(0).to_numpy()
    records, traded = blank_records(len(lines)), numbers[:, 5]
    records["ts_recv"], records["flags"] = times.dt.as_unit("ns").astype("int64"), FINISHED_BOOK
    records["levels"]["price"][:, 0] = np.round(numbers[:, :2] * 1e9)
    records["levels"]["size"][:, 0] = numbers[:, 2:4]
    records["action"], records["side"] = np.where(traded, b"T", b"M"), np.where(traded > 0, b"B", b"A")
    records["price"], records["size"] = np.round(numbers[:, 4] * 1e9), np.abs(traded)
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
