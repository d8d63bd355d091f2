"""What one of Tardis's CSV files holds, by its header, its first row and its name."""

import re
from pathlib import Path
from typing import NamedTuple

from foxrl.market.formats.batch import column_name
from foxrl.market.formats.streams import GET_AGAIN, BadFile, open_text, read_line
from foxrl.market.records import DAY_NS, END_OF_TIME_NS, utc

TRADES, LEVEL_UPDATES = "trades", "incremental_book_L2"
BOOK_TYPES = (LEVEL_UPDATES, "book_snapshot_25", "book_snapshot_5", "book_ticker", "quotes")  # fullest first
FIRST_COLUMNS = ["exchange", "symbol", "timestamp", "local_timestamp"]


class TardisFile(NamedTuple):
    data_type: str | None  # None: one that has neither books nor trades
    exchange: str
    symbol: str  # of its first row, as is the time
    first_ns: int
    has_one_symbol: bool  # Tardis names a file by its symbol, or by a group such as PERPETUALS
    has_one_day: bool

    @property
    def last_ns(self) -> int:
        """At the latest."""
        return (self.first_ns // DAY_NS + 1) * DAY_NS - 1 if self.has_one_day else END_OF_TIME_NS


def tardis_file(path: Path) -> TardisFile | None:
    """None if it has no rows, which is how Tardis gives a day without data, or is not of Tardis."""
    with open_text(path) as text:
        header, row = (read_line(path, text).strip().replace('"', "").split(",") for _ in range(2))
    names = list(map(column_name, header))
    if not set(names) >= set(FIRST_COLUMNS) or row == [""]:
        return None
    cells = dict(zip(names, row, strict=False))
    if len(row) != len(names) or not re.fullmatch("[0-9]{16}", cells["local_timestamp"]):
        raise BadFile(path, f"row 2 is not a whole row with local_timestamp in microseconds. {GET_AGAIN}")
    # By hand, people keep the folders of the address: TYPE/YYYY/MM/DD/SYMBOL.csv.gz.
    place, first_ns = "/".join(path.parts[-5:]).lower(), 1000 * int(cells["local_timestamp"])
    return TardisFile(
        _data_type(names, place),
        cells["exchange"],
        cells["symbol"],
        first_ns,
        has_one_symbol=re.sub("[/:]", "-", cells["symbol"].lower()) in path.name.lower(),
        has_one_day=utc(min(first_ns, END_OF_TIME_NS))[:10] in place.replace("/", "-"),
    )


def _data_type(names: list[str], place: str) -> str | None:
    """Two pairs of types share their columns, so the last type that the path names tells them apart."""
    named = "".join(re.findall("trades|liquidations|quotes|book_ticker", place)[-1:])
    if "is_snapshot" in names:
        return LEVEL_UPDATES
    if "bids[0].price" in names:
        return "book_snapshot_25" if "bids[5].price" in names else "book_snapshot_5"
    if "bid_amount" in names and "strike_price" not in names:
        return "book_ticker" if named == "book_ticker" else "quotes"
    return TRADES if {"side", "price", "amount"} <= set(names) and named != "liquidations" else None
