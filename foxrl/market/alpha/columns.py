"""Joins a user's columns to the rows: each row gets the last value stamped at or before it."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.errors import FoxrlError, suggest
from foxrl.market.alpha.instruments import FRACTION, Labels
from foxrl.market.alpha.timed_table import TimedTable
from foxrl.market.formats.batch import TableBatch, column_name, matches
from foxrl.market.formats.numbers import floats, is_numeric, trimmed
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import batches, index_columns
from foxrl.market.formats.times import TIME_COLUMNS
from foxrl.market.records import HOUR_NS, NANO, utc
from foxrl.market.rows import Market, Signals, refuse_too_many_rows
from foxrl.market.updates import Updates

log = logging.getLogger(__name__)

MAX_FEATURES = 256
LABELS = ("symbol", "instrument_id", "publisher_id", "segment")
_LARGEST = 1e30  # so that a value fits float32
_MOST_STALE_SHARE = 0.05
_OTHER_ZONES, _LEAST_FIT = (*range(-14, 0), *range(1, 15)), 0.98  # in hours; the share of a table's minutes
_OF_AN_INSTRUMENT = re.compile(
    r"(raw_)?(symbol|sym|ticker|instrument|security|contract|product|asset|stock|pair|coin|ric|isin|cusip|sedol"
    r"|figi|permno|conid|secid)(_?(id|name|code))?"
)
_TIMES_SAMPLED, _MOST_ROWS_SAMPLED = 2000, 1_000_000


def value_columns(
    path: Path, names: list[str], chosen: Sequence[str] | None, others: Iterable[str] = ()
) -> list[str]:
    """Those that the user chose, or else all that are not times, labels or words."""
    no_values = {*TIME_COLUMNS, *LABELS, *index_columns(names), *others}
    values = [name for name in dict.fromkeys(names) if name not in no_values]
    picked = _without_words(path, values) if chosen is None else list(dict.fromkeys(map(column_name, chosen)))
    for name in picked:
        if name not in values:
            raise BadFile(path, f"has no column {name}. {suggest(name, values)}")
    if len(picked) > MAX_FEATURES:
        raise BadFile(
            path, f"has {len(picked):,} feature columns, and the limit is {MAX_FEATURES}. Choose some."
        )
    return picked


def _without_words(path: Path, names: list[str]) -> list[str]:
    """Judged by the first rows. A column in which some cells are numbers is kept, and its words refused."""
    first = next(batches(path, lambda found: [name for name in names if name in found] or found[:1]), None)
    if first is None:
        return names
    texts = {name: trimmed(first, name) for name in names if name in first.columns}
    words = [
        name
        for name, text in texts.items()
        if not is_numeric(first.columns[name].type)
        and text.null_count < len(text)
        and not matches(text, r"^\W*\d|^(?i:true|false)$").any()
    ]
    if words:
        log.info("Passed over the columns of %s that hold words: %s", path, ", ".join(words))
    return [name for name in names if name not in words]


def read_values(batch: TableBatch, name: str) -> NDArray[np.float64]:
    """True is 1, and False 0."""
    if pa.types.is_string(batch.columns[name].type) and matches(batch.columns[name], "(?i)true|false").any():
        text = batch.columns[name]
        for word, digit in (("true", "1"), ("false", "0")):
            text = pc.replace_substring_regex(text, rf"(?i)^\s*{word}\s*$", digit)
        batch.columns[name] = text
    values = floats(batch, name)
    batch.refuse(np.abs(values) > _LARGEST, name, f"is beyond the limit of {_LARGEST:g}. Rescale the column.")
    return values


def without_empty(path: Path, columns: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    if empty := [name for name, values in columns.items() if np.isnan(values).all()]:
        log.info("Passed over the columns of %s that are empty: %s", path, ", ".join(empty))
    return {name: values for name, values in columns.items() if name not in empty}


def carried_forward(path: Path, columns: dict[str, NDArray[Any]]) -> Signals:
    """A blank keeps the value before it. Rows before a column's first value cannot be used."""
    first_row = 0
    for name, values in columns.items():
        known = ~np.isnan(values)
        if not known.any():
            raise BadFile(path, f"has no value in column {name} for any row. Fill it, or leave it out.")
        first_row = max(first_row, int(known.argmax()))
        values[:] = np.nan_to_num(values[np.maximum.accumulate(np.where(known, np.arange(len(values)), 0))])
    return Signals(columns=columns, first_row=first_row)


def join_columns(
    table: TimedTable, market: Market, pick: Callable[[list[str]], list[str]], is_chosen: bool
) -> Signals:
    """The table may be in any order, and far longer than the rows. Only a chosen column must have values."""
    path, row_ns = table.path, market.row_ns
    if not market.feed.has_times:
        raise BadFile(
            path,
            f"cannot be joined to {market.feed.name}, whose bars have no times. Give them a ts_recv column.",
        )
    joined: dict[str, _AsOf] = {}
    symbols, labels, sampled = _Symbols(table, market.feed.name), Labels(table), list[NDArray[np.int64]]()
    no_clock = table.ask_for_clock("has no time column that foxrl knows.")

    def wanted(names: list[str]) -> list[str]:
        if table.clock is None:
            raise no_clock
        picked = pick(names)
        refuse_too_many_rows(str(path), len(row_ns), "Choose fewer columns", len(picked))
        joined.update({name: _AsOf(row_ns) for name in picked if name not in joined})
        return picked

    batch, minutes = None, []
    for batch, stamps in table.read(wanted):
        if stamps is None:
            raise no_clock
        symbols.check(batch, stamps)
        minutes.append(np.unique(stamps // (60 * NANO)))
        # The rows of some times are enough to show several instruments, however the table is sorted.
        is_sampled = np.isin(stamps, sampled[0] if sampled else np.unique(stamps)[:_TIMES_SAMPLED])
        if is_sampled.any() and sum(map(len, sampled)) < _MOST_ROWS_SAMPLED:
            labels.add(batch.only(is_sampled))
            sampled.append(stamps[is_sampled])
        for name in joined.keys() & batch.columns.keys():
            joined[name].add(stamps, read_values(batch, name))
    if sampled and not table.is_trusted:
        labels.refuse_shared_times(np.concatenate(sampled))
    if batch is None or not joined:
        raise BadFile(path, "has no rows, or no column of values beside its times.")
    if table.has_zone != market.feed.has_zone:
        _require_one_clock(table, np.concatenate(minutes), market)
    for name, column in joined.items():
        column.check_cover(path, name)
    columns = {name: column.values[:-1] for name, column in joined.items()}
    signals = carried_forward(path, columns if is_chosen else without_empty(path, columns) or columns)
    updates = {name: Updates.joined(joined[name].updates) for name in signals.columns}
    return replace(signals, updates=updates, vouched_for=list(updates) * table.is_vouched_for)


def _require_one_clock(table: TimedTable, minutes: NDArray[Any], market: Market) -> None:
    """Times without a zone are UTC only if they fit the market's hours so, and in no other zone."""
    hours, row_hours = minutes // 60, np.unique(market.row_ns // HOUR_NS)
    as_utc, *shifted = (np.isin(hours + shift, row_hours).mean() for shift in (0, *_OTHER_ZONES))
    if as_utc < _LEAST_FIT or max(shifted) >= as_utc:
        path, group = (market.feed.name, "loader") if table.has_zone else (table.path, table.group)
        raise FoxrlError(
            f"The times in {path} have no zone, and in the wrong one values would be seen hours early. Name "
            f"it, as in {group}.timezone=America/New_York, or {group}.timezone=UTC."
        )


class _AsOf:
    """For each row, the latest value that it is the first to see. The last entry takes later ones."""

    def __init__(self, row_ns: NDArray[np.int64]) -> None:
        self._row_ns = row_ns
        self.values = np.full(len(row_ns) + 1, np.nan, np.float32)
        self._stamps = np.zeros(len(row_ns) + 1, np.int64)
        self._previous = self._earliest = self._latest = 0
        self.updates: list[Updates] = []

    def add(self, stamps: NDArray[np.int64], values: NDArray[np.float64]) -> None:
        known = np.flatnonzero(~np.isnan(values))
        if not len(known):
            return
        order = known[np.argsort(stamps[known], kind="stable")]
        stamps, values = stamps[order], values[order]
        self.updates.append(Updates.of(stamps, values))
        # Of several values with one time, only the first is surely known at that very time.
        is_repeat, self._previous = np.diff(stamps, prepend=self._previous) == 0, int(stamps[-1])
        self._earliest = min(self._earliest or stamps[0], stamps[0])
        self._latest = max(self._latest, stamps[-1])
        stamps = stamps + is_repeat
        rows = np.searchsorted(self._row_ns, stamps)
        newest = np.append(np.diff(rows) > 0, True) & (stamps >= self._stamps[rows])
        self.values[rows[newest]], self._stamps[rows[newest]] = values[newest], stamps[newest]

    def check_cover(self, path: Path, name: str) -> None:
        if not self._latest:
            return
        first, last = self._row_ns[[0, -1]]
        if self._earliest > last or self._latest < first:
            raise BadFile(
                path,
                f"has {name} from {utc(self._earliest)} to {utc(self._latest)}, but the rows run from "
                f"{utc(first)} to {utc(last)}. Check its days and time zone.",
            )
        stale = np.mean(self._row_ns > self._latest)
        if stale > max(_MOST_STALE_SHARE, 2 / np.count_nonzero(self._stamps)):
            log.warning(
                "In %s, %s ends at %s, so the last %.0f%% of the rows repeat one value.",
                path,
                name,
                utc(self._latest),
                100 * stale,
            )


class _Symbols:
    """One symbol may follow another, as at a roll. Values of several at once would be mixed up."""

    def __init__(self, table: TimedTable, ours: str) -> None:
        self._table, self._ours = table, ours
        self._spans: dict[str, dict[str, tuple[int, int]]] = {}  # by column and label

    def check(self, batch: TableBatch, stamps: NDArray[np.int64]) -> None:
        table = self._table
        for name in [table.instrument] if table.instrument else batch.columns:
            if name == (table.instrument or "symbol") or (
                not table.is_trusted and self._names_one(batch, name)
            ):
                self._check_column(batch, stamps, name)

    def _names_one(self, batch: TableBatch, name: str) -> bool:
        column = batch.columns[name]
        has_ours = pa.types.is_string(column.type) and pc.any(pc.equal(column, self._ours)).as_py()
        return bool(has_ours or _OF_AN_INSTRUMENT.fullmatch(name))

    def _check_column(self, batch: TableBatch, stamps: NDArray[np.int64], name: str) -> None:
        labels, index = batch.labels(name)
        spans, group = self._spans.setdefault(name, {}), self._table.group
        if any(map(FRACTION.fullmatch, labels)):  # values, whatever the column is called
            return
        for code, label in enumerate(labels):
            symbol_stamps = np.append(stamps[index == code], np.array(spans.get(label, ()), np.int64))
            if not len(symbol_stamps):
                continue
            first, last = spans[label] = (int(symbol_stamps.min()), int(symbol_stamps.max()))
            for other, span in spans.items():
                if label and other and other != label and span[0] <= last and first <= span[1]:
                    column = f"{group}.instrument_column={name} " * (name != "symbol")
                    raise BadFile(
                        batch.path,
                        f"mixes values for {other} and {label}. Choose one: {column}{group}.symbol=...",
                    )
