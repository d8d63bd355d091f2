"""Reads a day of LOBSTER's messages as MBO records, each with its row of the book file if there is one."""

import re
import zlib
from collections.abc import Iterator
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foxrl.market.calendars import US_EQUITIES_DAY, Calendar, local_ns
from foxrl.market.formats.batch import TableBatch
from foxrl.market.formats.csv_file import headerless_batches
from foxrl.market.formats.facts import WITHOUT_TS_RECV, Definition, Facts, Name, Status
from foxrl.market.formats.numbers import floats, identifiers, whole_numbers
from foxrl.market.formats.streams import BadFile
from foxrl.market.order_book import DELETE, EXECUTE
from foxrl.market.records import ASK, BID, DAY_NS, DEPTH, F_LAST, HOUR_NS, MBO, NANO, Records, day_number

_NAME = re.compile(r"(.+?)_(\d{4}-\d\d-\d\d)_(?:(\d+)_(\d+)_)?(message|orderbook)(_\d+)?", re.IGNORECASE)
_COLUMNS = ("time", "type", "order_id", "size", "price", "direction")
_OF_A_LEVEL = ("ask_price", "ask_size", "bid_price", "bid_size")
_ADD, _HIDDEN, _HALT = 1, 5, 7
_ACTIONS = np.array([b"", b"A", b"C", DELETE, EXECUTE, b"T", b"N", b"N"])  # by type
_PRICE_UNIT, _NO_PRICE = NANO // 10_000, 9_999_999_999
_WITH_LEVELS = np.dtype([*MBO.descr, ("levels", "<i8", (2, DEPTH, 2))])  # [side, depth, price or lots]
_MS = 1_000_000
_TABLE = re.compile(r"\.(csv|tsv|txt)(\.gz|\.zstd?)?$", re.IGNORECASE)
NEEDS_BOOK_FILE = (
    "rebuilds a book that ends crossed, so it lacks the messages of deeper levels. Put its orderbook file "
    "beside it."
)
_FEWEST_ROWS, _COARSE_NS = 500, 1_000_000
_MOST_TIED_SHARE, _MOST_VARIATION = 1 / 3, 0.75
_FEWEST_CHECKED, _MOST_WRONG_SHARE = 20, 0.25


class FileName(NamedTuple):
    ticker: str
    day: str
    from_ms: str | None  # after midnight
    to_ms: str | None
    kind: str
    levels: str | None

    @classmethod
    def of(cls, path: Path) -> "FileName | None":
        found = _NAME.match(path.name)
        return found and cls._make(found.groups())._replace(kind=found[5].lower())


def other_half(path: Path) -> Path | None:
    """The book file beside a message file, or the reverse."""
    if not (name := FileName.of(path)):
        return None
    other = name._replace(kind="orderbook" if name.kind == "message" else "message")
    # Backups and archives keep the name, and change its end.
    beside = sorted(file for file in path.parent.glob(f"*_{name.day}_*") if _TABLE.search(file.name))
    return next((file for file in beside if FileName.of(file) == other), None)


class LobsterDay:
    def __init__(self, path: Path) -> None:
        name = FileName.of(path)
        if name and name.kind == "orderbook":
            raise BadFile(path, "is a book file, and needs its message file beside it for times and trades.")
        try:
            day = date.fromisoformat(name.day if name else "")
        except ValueError:
            day = date.min
        if not name or not 1990 <= day.year < 2100:
            raise BadFile(
                path,
                "does not say its ticker and day. Name it as LOBSTER does, such as "
                "AMZN_2012-06-21_34200000_57600000_message_10.csv.",
            )
        self.path, self._books_path, self._id = path, other_half(path), zlib.crc32(name.ticker.encode())
        # From noon, so that the times of a day on which the clocks change are still right.
        self._midnight_ns = local_ns(datetime.combine(day, time(12)), Calendar.of(US_EQUITIES_DAY).zone)
        self._midnight_ns -= 12 * HOUR_NS
        self._close_ns = self._midnight_ns + min(int(name.to_ms or 0) * _MS, DAY_NS)
        self._last_ns = self._midnight_ns
        number = day_number(day)
        self.facts = Facts(
            names=[Name(self._id, name.ticker, (number, number + 2))],
            definitions=[Definition(self._id, name.ticker, None, False, None, 1.0, "USD", None, number)],
            has_ids=False,
            day_start=US_EQUITIES_DAY,
            calendar="XNYS",
            warnings=[
                WITHOUT_TS_RECV.replace("lacks ts_recv, so ts_event is the clock", "has the exchange's times")
            ],
        )

    def chunks(self) -> Iterator[Records]:
        """A sweep is many rows with no end mark, so the last row of each time finishes a book."""
        books, held = _Books(self._books_path) if self._books_path else None, None
        for batch in headerless_batches(self.path, self._columns):
            records = self._records(batch, _WITH_LEVELS if books else MBO)
            if held is None:
                refuse_rounded_times(self.path, records["ts_recv"])
            if books:
                books.put_next(records["levels"], self.path)
                refuse_out_of_step(books.path, batch, records, books.depth)
                self.facts.depth = books.depth
            if held is None:
                self._mark(records["ts_recv"][0], True)
            else:
                held["flags"][-1] = F_LAST * (records["ts_recv"][0] > held["ts_recv"][-1])
                yield held
            held = records
        if books:
            books.check_end(self.path)
        if held is not None:
            yield held
            if max(self.facts.statuses, key=lambda status: (status.ns, status.is_halt)).is_trading:
                self.facts.if_crossed = NEEDS_BOOK_FILE  # only in a halt may Nasdaq's book cross
            # Otherwise a clock would go on making rows after the close.
            self._mark(max(self._close_ns, self._last_ns + 1), False)

    def _columns(self, cells: list[str]) -> dict[str, Any]:
        if len(cells) not in (len(_COLUMNS), len(_COLUMNS) + 1):
            raise BadFile(
                self.path, f"has rows of {len(cells)} cells. LOBSTER's messages have {', '.join(_COLUMNS)}."
            )
        return dict.fromkeys(_COLUMNS, pa.int64()) | {"time": pa.float64()}

    def _records(self, batch: TableBatch, layout: np.dtype) -> Records:
        seconds, kind = floats(batch, "time"), whole_numbers(batch, "type", 8)
        batch.refuse(~((seconds >= 0) & (seconds < 86_400)), "time", "is not seconds after midnight.")
        batch.refuse((kind < _ADD) | (kind > _HALT), "type", "is none of 1 to 7. Correct it.")
        times_ns = self._midnight_ns + np.rint(seconds * NANO).astype(np.int64)
        steps_ns, self._last_ns = np.diff(times_ns, prepend=self._last_ns), int(times_ns[-1])
        cause = "is before the row above: time goes back. Keep LOBSTER's order, and one ticker a file."
        batch.refuse(steps_ns < 0, "time", cause)

        price, direction, is_order = floats(batch, "price"), floats(batch, "direction"), kind < _HIDDEN
        is_price = (price > 0) & (price < _NO_PRICE * 100) & (price == np.floor(price))
        batch.refuse(~is_price & (kind <= _HIDDEN), "price", "is not whole dollars x 10,000. Correct it.")
        cause = "is neither 1 nor -1. If the file is cut short, get it again."
        batch.refuse((is_order & (np.abs(direction) != 1)) | np.isnan(direction), "direction", cause)
        for at in np.flatnonzero(kind == _HALT):
            self._mark(times_ns[at], price[at] == 1, is_halt=bool(price[at] != 1))

        records = np.zeros(len(batch), layout)
        records["instrument_id"], records["ts_recv"], records["action"] = self._id, times_ns, _ACTIONS[kind]
        records["order_id"][is_order] = identifiers(batch.only(is_order), "order_id")
        records["price"] = np.where(is_price, price, 0).astype(np.int64) * _PRICE_UNIT
        records["size"] = whole_numbers(batch, "size", 32)
        # A hidden execution's direction is not to be trusted.
        records["side"] = np.where(is_order, np.where(direction > 0, b"B", b"A"), b"N")
        records["flags"] = F_LAST * np.append(steps_ns[1:] > 0, True)
        return records

    def _mark(self, time_ns: Any, is_trading: Any, is_halt: bool = False) -> None:
        self.facts.statuses.append(Status(self._id, int(time_ns), bool(is_trading), is_halt=is_halt))


class _Books:
    """Row k of a book file is the book after message k."""

    def __init__(self, path: Path) -> None:
        self.path, self.depth, self._taken = path, DEPTH, 0
        self._batches = headerless_batches(path, self._columns)
        self._ahead = np.empty((0, 2, 0, 2), np.int64)

    def put_next(self, levels: NDArray[np.int64], messages: Path) -> None:
        while len(levels):
            if not len(self._ahead):
                if (batch := next(self._batches, None)) is None:
                    raise self._unequal(messages, f"ends after row {self._taken:,}, and", "goes on")
                self._ahead = self._levels(batch)
            rows, self._ahead = np.split(self._ahead, [len(levels)])
            levels[: len(rows), :, : self.depth] = rows
            levels, self._taken = levels[len(rows) :], self._taken + len(rows)

    def check_end(self, messages: Path) -> None:
        if len(self._ahead) or next(self._batches, None):
            raise self._unequal(messages, "goes on, and", f"ends after row {self._taken:,}")

    def _unequal(self, messages: Path, ours: str, theirs: str) -> BadFile:
        return BadFile(
            self.path,
            f"{ours} {messages.name} {theirs}. A pair has a book row for each message, so one of them is cut "
            "short or of another day. Get both again.",
        )

    def _columns(self, cells: list[str]) -> dict[str, Any]:
        levels, left_over = divmod(len(cells), len(_OF_A_LEVEL))
        if left_over and any(cells[-left_over:]):
            raise BadFile(
                self.path, f"has rows of {len(cells)} cells. LOBSTER's books have four for each level."
            )
        self.depth = min(levels, DEPTH)
        return {f"{name}_{depth + 1}": pa.int64() for depth in range(self.depth) for name in _OF_A_LEVEL}

    def _levels(self, batch: TableBatch) -> NDArray[np.int64]:
        levels = np.empty((2, self.depth, 2, len(batch)), np.int64)
        for book_side, side, word in ((BID, 1, "bid"), (ASK, -1, "ask")):
            better = np.full(len(batch), np.inf)
            for depth in range(self.depth):
                name = f"{word}_price_{depth + 1}"
                price, lots = floats(batch, name), whole_numbers(batch, f"{word}_size_{depth + 1}", 31)
                refuse = partial(batch.refuse, column=name)
                is_price = (price > 0) & (price < _NO_PRICE * 100) & (price == np.floor(price))
                refuse((lots > 0) & ~is_price, cause="is not whole dollars x 10,000. Correct it.")
                refuse(
                    (lots > 0) & (side * price >= better), cause="is not behind the level above. Correct it."
                )
                better = np.where(lots > 0, side * price, -np.inf)
                levels[book_side, depth] = np.where(lots > 0, price, 0).astype(np.int64) * _PRICE_UNIT, lots
        return np.moveaxis(levels, -1, 0)


def refuse_rounded_times(path: Path, times_ns: NDArray[Any]) -> None:
    """Rows of one time are one event. Rounding joins many events, in bursts of very different lengths."""
    step_ns, rows_a_time = np.gcd.reduce(times_ns), np.unique(times_ns, return_counts=True)[1]
    tied_share = 1 - len(rows_a_time) / len(times_ns)
    is_bursty = rows_a_time.std() > _MOST_VARIATION * rows_a_time.mean()
    if (
        len(times_ns) >= _FEWEST_ROWS
        and step_ns >= _COARSE_NS
        and tied_share > _MOST_TIED_SHARE
        and is_bursty
    ):
        raise BadFile(
            path,
            f"has times that are rounded to {step_ns / NANO:g} s, as a spreadsheet rounds them, so "
            f"{tied_share:.0%} of its books would be lost. Use the original file.",
        )


def refuse_out_of_step(path: Path, batch: TableBatch, records: Records, depth: int) -> None:
    """An event of one message changes the size at its price by its own size."""
    is_last = records["flags"] & F_LAST != 0
    rows = np.flatnonzero(is_last[1:] & is_last[:-1] & (records["side"][1:] != b"N")) + 1
    sides, prices = np.where(records["side"][rows] == b"B", BID, ASK), records["price"][rows, None]
    before, after = (records["levels"][at, sides, :depth] for at in (rows - 1, rows))
    lots_before, lots_after = ((book[..., 1] * (book[..., 0] == prices)).sum(1) for book in (before, after))
    growth = np.where(records["action"][rows] == b"A", 1, -1) * records["size"][rows].astype(np.int64)
    is_shown = (lots_before > 0) | (lots_after > 0) | (before != after).any((1, 2))
    is_wrong = (lots_after - lots_before != growth)[is_shown]
    if len(is_wrong) >= _FEWEST_CHECKED and is_wrong.mean() > _MOST_WRONG_SHARE:
        raise BadFile(
            path,
            f"is out of step with its messages: from row {batch.row_numbers[rows[is_shown][is_wrong][0]]:,} "
            f"on, {is_wrong.mean():.0%} of its books do not follow from them. A row may be missing. "
            "Get both files again.",
        )
