"""Refuses a table that holds several instruments, whatever the column that tells them apart is called."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foxrl.market.alpha.timed_table import TimedTable
from foxrl.market.formats.batch import TableBatch
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.times import TIME_COLUMNS

_MOST_LABELS, _FEWEST_ROWS_A_LABEL = 5000, 2
_NO_LABELS = {*TIME_COLUMNS, "open", "high", "low", "close", "volume", "segment"}
FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE].*)?|.*\d[eE]-\d+")
_SHARE_OF_MOVES = 0.25


class Labels:
    """The columns that could name an instrument: words or whole numbers, of few kinds."""

    def __init__(self, table: TimedTable) -> None:
        self._table = table
        self._codes: dict[str, dict[str, int]] | None = None
        self._rows: dict[str, list[NDArray[np.int16]]] = {}

    def add(self, batch: TableBatch) -> None:
        if self._codes is None:
            names = [name for name in batch.columns if name not in (*_NO_LABELS, self._table.clock)]
            self._codes, self._rows = {name: {} for name in names}, {name: [] for name in names}
        for name, codes in list(self._codes.items()):
            is_plain = name in batch.columns and not pa.types.is_nested(batch.columns[name].type)
            labels, index = batch.labels(name) if is_plain else ([], np.zeros(0, int))
            if (
                labels
                and len(codes.keys() | labels) <= _MOST_LABELS
                and not any(map(FRACTION.fullmatch, labels))
            ):
                numbers = np.array([codes.setdefault(label, len(codes)) for label in labels], np.int16)
                self._rows[name].append(numbers[index])
            else:
                del self._codes[name], self._rows[name]

    def reorder(self, order: NDArray[Any]) -> None:
        self._rows = {name: [np.concatenate(parts)[order]] for name, parts in self._rows.items()}

    def columns(self) -> Iterator[tuple[str, NDArray[np.int16]]]:
        """Words come first, since a ticker is likelier than a number that goes with it."""
        codes = self._codes or {}
        for name in sorted(codes, key=lambda name: all(label[-1:].isdigit() for label in codes[name])):
            rows = np.concatenate(self._rows[name])
            if 1 < len(codes[name]) <= len(rows) / _FEWEST_ROWS_A_LABEL:
                yield name, rows

    def refuse_shared_times(self, stamps: NDArray[np.int64]) -> None:
        """Where most times have several rows, and a column gives each of those another label."""
        times, place, rows_a_time = np.unique(stamps, return_inverse=True, return_counts=True)
        if (rows_a_time[place] > 1).sum() >= len(stamps) / 2 > 0:
            for name, rows in self.columns():
                labels = int(rows.max()) + 1
                if labels <= 2 * rows_a_time.max() and len(np.unique(place * labels + rows)) > 0.99 * len(
                    rows
                ):
                    raise self.refusal(name, f"has several rows for each of {len(times):,} times")

    def refuse_separate_prices(self, close: NDArray[np.float64], is_played: NDArray[np.bool_]) -> None:
        """Where the price moves far less within each label than from one row to the next.

        `is_played` says, for each step between rows, whether an episode could take it.
        """
        moves = np.abs(np.diff(close))
        for name, rows in self.columns():
            order, changes = np.argsort(rows, kind="stable"), np.diff(rows) != 0
            within = np.abs(np.diff(close[order]))[np.diff(rows[order]) == 0]
            # A column that follows the price, such as its rounded level, leaves no moves at all.
            is_own_series = within.any() or not self._is_number(name)
            if is_own_series and within.sum() < _SHARE_OF_MOVES * moves[changes & is_played].sum():
                raise self.refusal(name, "has a series of prices for each label")

    def changing_at(self, row: int) -> str | None:
        """A column of words that has a new one in this row."""
        for name, rows in self.columns():
            if (
                rows[row] != rows[row - 1]
                and not np.isin(rows[row], rows[:row])
                and not self._is_number(name)
            ):
                return name
        return None

    def refusal(self, name: str, evidence: str) -> BadFile:
        group, labels = self._table.group, list((self._codes or {})[name])
        return BadFile(
            self._table.path,
            f"mixes several instruments: it {evidence}, in its column {name} ({', '.join(labels[:4])}). "
            f"Choose one: {group}.instrument_column={name} {group}.symbol={labels[0]}. If it does hold only "
            f"one, set {group}.trust=true.",
        )

    def _is_number(self, name: str) -> bool:
        labels: Any = (self._codes or {})[name]
        return all(re.fullmatch(r"[-+\d.]*", label) for label in labels)
