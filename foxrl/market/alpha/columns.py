"""Joins a user's columns to the rows: each row gets the last value stamped at or before it."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.errors import suggest
from foxrl.market.alpha.instruments import Labels
from foxrl.market.alpha.timed_table import TimedTable
from foxrl.market.formats.batch import Batch, column_name, matches
from foxrl.market.formats.numbers import floats, is_numeric, trimmed
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import batches, index_columns
from foxrl.market.formats.times import TIME_COLUMNS
from foxrl.market.records import utc
from foxrl.market.rows import Market, Signals, refuse_too_many_rows

log = logging.getLogger(__name__)

MAX_FEATURES = 256
LABELS = ("symbol", "instrument_id", "publisher_id", "segment")
_LARGEST = 1e30  # so that a value fits float32
_MOST_STALE_SHARE = 0.05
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


def read_values(batch: Batch, name: str) -> NDArray[np.float64]:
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
    symbols, labels, sampled = _Symbols(table), Labels(table), list[NDArray[np.int64]]()
    no_clock = table.ask_for_clock("has no time column that foxrl knows.")

    def wanted(names: list[str]) -> list[str]:
        if table.clock is None:
            raise no_clock
        picked = pick(names)
        refuse_too_many_rows(str(path), len(row_ns), "Choose fewer columns", len(picked))
        joined.update({name: _AsOf(row_ns) for name in picked if name not in joined})
        return picked

    batch = None
    for batch, stamps in table.read(wanted):
        if stamps is None:
            raise no_clock
        symbols.check(batch, stamps)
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
    if batch.spelling.times_have_zone is False:
        log.warning(
            "The times in %s have no zone, and are taken as UTC. If they are local, they may look ahead.",
            path,
        )
    for name, column in joined.items():
        column.check_cover(path, name)
    columns = {name: column.values[:-1] for name, column in joined.items()}
    return carried_forward(path, columns if is_chosen else without_empty(path, columns) or columns)


class _AsOf:
    """For each row, the latest value that it is the first to see. The last entry takes later ones."""

    def __init__(self, row_ns: NDArray[np.int64]) -> None:
        self._row_ns = row_ns
        self.values = np.full(len(row_ns) + 1, np.nan, np.float32)
        self._stamps = np.zeros(len(row_ns) + 1, np.int64)
        self._previous = self._earliest = self._latest = 0

    def add(self, stamps: NDArray[np.int64], values: NDArray[np.float64]) -> None:
        known = np.flatnonzero(~np.isnan(values))
        if not len(known):
            return
        order = known[np.argsort(stamps[known], kind="stable")]
        stamps, values = stamps[order], values[order]
        # Of several values with one time, only the first is surely known at that very time.
        is_repeat, self._previous = np.diff(stamps, prepend=self._previous) == 0, int(stamps[-1])
        self._earliest, self._latest = (
            min(self._earliest or stamps[0], stamps[0]),
            max(self._latest, stamps[-1]),
        )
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

    def __init__(self, table: TimedTable) -> None:
        self._table = table
        self._spans: dict[str, tuple[int, int]] = {}

    def check(self, batch: Batch, stamps: NDArray[np.int64]) -> None:
        if (name := self._table.instrument or "symbol") not in batch.columns:
            return
        labels, index = batch.labels(name)
        for code, label in enumerate(labels):
            symbol_stamps = np.append(stamps[index == code], np.array(self._spans.get(label, ()), np.int64))
            first, last = self._spans[label] = (int(symbol_stamps.min()), int(symbol_stamps.max()))
            for other, span in self._spans.items():
                if label and other and other != label and span[0] <= last and first <= span[1]:
                    raise BadFile(
                        batch.path,
                        f"mixes values for {other} and {label}. Choose one: {self._table.group}.symbol=...",
                    )
