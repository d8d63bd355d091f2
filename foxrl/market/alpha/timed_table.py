"""A user's table of bars or signals: the rows of one instrument, and the time from which each was known."""

import logging
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.config.durations import duration_ns, duration_text
from foxrl.config.schema import TableSettings
from foxrl.errors import suggest
from foxrl.market.calendars import zone_named
from foxrl.market.formats.batch import TableBatch, Wanted, column_name, matches
from foxrl.market.formats.numbers import floats, is_numeric
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import batches, clock_column, column_names, time_column
from foxrl.market.formats.times import times
from foxrl.market.records import DAY_NS, HOUR_NS, NANO

log = logging.getLogger(__name__)

# Databento's types of bars, by number and by name. Each is stamped with its open.
_BAR_NS = {
    name: length_ns
    for number, (unit, length_ns) in enumerate(
        {"1s": NANO, "1m": 60 * NANO, "1h": HOUR_NS, "1d": DAY_NS, "eod": DAY_NS}.items(), 32
    )
    for name in (str(number), f"ohlcv-{unit}")
}
_OF_A_TIME = re.compile("date|time|stamp|day")
_FIRST_ROWS = 1000


class TimedTable:
    """`group` is that of its settings, such as "features"."""

    def __init__(self, path: Path, settings: TableSettings, group: str) -> None:
        self.path, self.group, self._settings, self.is_trusted = path, group, settings, settings.trust
        self.instrument = settings.instrument_column and column_name(settings.instrument_column)
        self.clock = settings.time_column and column_name(settings.time_column)
        self.named = [name for name in (self.clock, self.instrument) if name]
        self.is_vouched_for = settings.known_after == 0
        self.has_zone = True  # as far as it has been read
        self._zone = settings.timezone and zone_named(settings.timezone, group)
        self._delay_ns: int | None = None

    def read(self, pick: Wanted) -> Iterator[tuple[TableBatch, NDArray[np.int64] | None]]:
        """With all columns, since any may tell instruments apart. `pick` is told their names first."""

        def wanted(names: list[str]) -> list[str]:
            for name in self.named:
                if name not in names:
                    raise BadFile(self.path, f"has no column {name}. {suggest(name, names)}")
            self.clock = self.clock or clock_column(names)
            if self._settings.symbol and not self.instrument:
                if "symbol" not in names:
                    raise BadFile(
                        self.path, f"has no symbol column. Name it: {self.group}.instrument_column=..."
                    )
                self.instrument = "symbol"
            pick(names)
            return list(dict.fromkeys(names))

        symbols, is_found = set[str](), not self._settings.symbol
        for batch in batches(self.path, wanted):
            if self._settings.symbol and self.instrument:
                labels, index = batch.labels(self.instrument)
                symbols.update(labels)
                batch = batch.only(np.array(labels)[index] == self._settings.symbol)
                is_found |= len(batch) > 0
            if len(batch):
                yield batch, self._known_at(batch)
        if not is_found:
            symbol = self._settings.symbol or ""
            raise BadFile(self.path, f"has no rows of {symbol}. {suggest(symbol, symbols)}")

    @property
    def names_symbols(self) -> bool:
        return bool(self.instrument) or "symbol" in column_names(self.path)

    def symbols(self) -> list[str]:
        if not self.names_symbols:
            raise BadFile(self.path, f"has no symbol column. Name it: {self.group}.instrument_column=...")
        column = self.instrument or "symbol"
        return sorted(
            {name for batch, _ in self.read(lambda names: names) for name in batch.labels(column)[0] if name}
        )

    def ask_for_clock(self, cause: str, column: str = "...") -> BadFile:
        return BadFile(self.path, f"{cause} Name its time column: {self.group}.time_column={column}")

    def check_untimed(self, batch: TableBatch, values: list[str]) -> None:
        """Rows without times are played as they stand, so a clock by another name must not say otherwise."""
        for name, column in batch.columns.items():
            first = TableBatch(
                batch.path, batch.spelling, {name: column[:_FIRST_ROWS]}, batch.row_numbers[:_FIRST_ROWS]
            )
            moments, are_numbers = _moments(first, name)
            if moments is None:
                continue
            steps = np.sign(np.diff(moments))
            if steps.sum() < 0 and (steps <= 0).mean() > 0.9:
                raise self.ask_for_clock(f"runs backwards by its column {name}.", name)
            if name in values and not are_numbers:
                raise self.ask_for_clock(f"has times in its column {name}.", name)
            if (steps >= 0).all() and steps.any():
                log.warning(
                    "%s has no known time column, so its rows are a second apart. If %s is its clock, set "
                    "%s.time_column=%s.",
                    *(self.path, name, self.group, name),
                )

    def _known_at(self, batch: TableBatch) -> NDArray[np.int64] | None:
        if self.clock is None or self._is_row_number(batch, self.clock):
            return None
        stamps = times(batch, self.clock)
        if batch.spelling.times_have_zone is False:
            self.has_zone = bool(self._zone)
            # Where the clocks change, a time may have two meanings. The later cannot look ahead.
            local = pa.array(stamps, pa.timestamp("ns"))
            stamps = (
                pc.assume_timezone(local, str(self._zone or "UTC"), ambiguous="latest", nonexistent="latest")
                .cast(pa.int64())
                .to_numpy()
            )
        if self._delay_ns is None:
            self._delay_ns = self._delay(batch)
        return stamps + self._delay_ns

    def _is_row_number(self, batch: TableBatch, clock: str) -> bool:
        first = batch.text(clock)[0].as_py() or ""
        return not (time_column([clock]) or clock in self.named) and first.isdecimal() and len(first) < 9

    def _delay(self, batch: TableBatch) -> int:
        if (given := self._settings.known_after) is not None:
            return duration_ns(given) if given else 0
        lengths = (
            [_BAR_NS.get(kind.lower()) for kind in batch.labels("rtype")[0]]
            if "rtype" in batch.columns
            else []
        )
        if self.clock == "ts_event" and any(lengths):
            delay_ns = max(filter(None, lengths))
            log.info(
                "%s is stamped at each bar's open, so a row counts from %s later",
                self.path,
                duration_text(delay_ns),
            )
            return delay_ns
        is_vendor_bar = self.clock == "ts_event" and {"open", "high", "low", "close"} <= set(batch.columns)
        if is_vendor_bar or re.search("open|start|begin", self.clock or ""):
            raise BadFile(
                self.path,
                f"seems to be stamped at each bar's open, in {self.clock}, and would look ahead. Give a "
                f"bar's length, as in {self.group}.known_after=1min; or 0, if the stamps are the ends.",
            )
        return 0


def _moments(batch: TableBatch, name: str) -> tuple[NDArray[Any] | None, bool]:
    """A column's cells as values that sort by time, if they can be times; and whether they are numbers."""
    try:
        if is_numeric(batch.columns[name].type) or matches(batch.text(name), r"^\s*[\d.]+\s*$").all():
            values = floats(batch, name)
            return (values if _OF_A_TIME.search(name) and values.min() > 1e7 else None), True
        import pandas as pd  # it takes half a second, and only it reads every way of writing a date

        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(batch.text(name).to_pylist(), errors="coerce", utc=True)
    except BadFile:
        return None, False
    return (None if parsed.isna().any() else parsed.asi8), False
