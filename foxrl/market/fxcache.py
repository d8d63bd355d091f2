"""A feature cache: a table of bars, each with a close, a spread and any number of features."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveFloat, ValidationError

from foxrl.config.validate import Tick
from foxrl.contracts.data import FUTURES_DAY
from foxrl.doubts import Doubt
from foxrl.errors import FoxrlError, check_format
from foxrl.files import whole_file
from foxrl.market.alpha.columns import LABELS, read_values, value_columns, without_empty
from foxrl.market.alpha.history import history_columns
from foxrl.market.alpha.instruments import Labels
from foxrl.market.alpha.timed_table import TimedTable
from foxrl.market.formats.batch import TableBatch, column_name
from foxrl.market.formats.streams import BadFile, format_of
from foxrl.market.formats.tables import column_names, open_parquet
from foxrl.market.records import NANO
from foxrl.market.rows import Market, refuse_too_many_rows
from foxrl.market.sampling import FEATURES

FORMAT = 1
_ATTRS = b"PANDAS_ATTRS"  # pandas keeps this as `DataFrame.attrs`, so it outlasts editing
_KNOWN_COLUMNS = ("close", "alpha_logit", *FEATURES)
_OUR_CLOSE = "foxrl_close"  # the mid, where a feature has the name `close`
_FIRST_NS = 946_684_800 * NANO  # of bars without times
_LABELS_OF_A_BREAK = [name for name in LABELS if name != "publisher_id"]


class About(BaseModel):
    format: int = FORMAT
    name: str | None = None
    tick: Tick | None = None
    tick_value: PositiveFloat | None = None
    currency: str | None = None
    synthetic: bool = False
    matching: str | None = None
    day_start: str = FUTURES_DAY
    calendar: str | None = None
    doubts: list[Doubt] = []  # of the books


@dataclass
class Bars:
    about: About
    ns: NDArray[np.int64]
    has_times: bool
    has_segments: bool
    follows_break: NDArray[np.bool_]
    known: dict[str, NDArray[np.float64]]  # the columns that foxrl knows by name
    others: dict[str, NDArray[np.float32]]
    row_numbers: NDArray[np.int64]
    labels: Labels

    def refuse(self, path: Path, wrong: NDArray[np.bool_], column: str, cause: str) -> None:
        if wrong.any():
            raise BadFile(path, f"row {self.row_numbers[wrong.argmax()]:,}, column {column}: {cause}")

    def in_order(self) -> "Bars":
        order = np.argsort(self.ns, kind="stable")
        self.labels.reorder(order)
        return replace(
            self,
            ns=self.ns[order],
            follows_break=np.diff(self.follows_break.cumsum()[order], prepend=-1) != 0,
            known={name: values[order] for name, values in self.known.items()},
            others={name: values[order] for name, values in self.others.items()},
            row_numbers=self.row_numbers[order],
        )


def write_fxcache(path: Path, market: Market) -> list[str]:
    """Returns the names of its columns."""
    feed, signals, sessions = market.feed, market.signals, market.instrument.sessions
    columns: dict[str, Any] = {
        "ts_recv": pa.array(market.row_ns, pa.timestamp("ns", "UTC")),
        "segment": market.row_session,
        _OUR_CLOSE if "close" in signals.columns else "close": market.mid_ticks * feed.tick_nano / NANO,
        **{name: market.feature(name) for name in FEATURES},
        # Bars that foxrl made have these already.
        **{
            name: values
            for name, values in history_columns(market)
            if market.has_queues or name not in signals.columns
        },
    }
    if taken := signals.columns.keys() & {*columns, _OUR_CLOSE, "alpha_logit"}:
        raise FoxrlError(
            f"The column {min(taken)} has the name of one of foxrl's own. Rename it, or leave it out."
        )
    unknown = np.arange(len(market)) < signals.first_row
    columns |= {name: pa.array(values, mask=unknown) for name, values in signals.columns.items()}
    about = About(
        name=feed.name,
        tick=feed.tick_nano / NANO,
        tick_value=feed.tick_value,
        currency=feed.currency,
        synthetic=feed.synthetic,
        matching=market.instrument.matching,
        day_start=feed.day_start,
        calendar=sessions.exchange.code if sessions and sessions.exchange else None,
        doubts=[doubt for doubt in market.doubts if doubt.kind != "look_ahead"],  # a run tests for that again
    )
    table = pa.table(columns, metadata={_ATTRS: json.dumps({"foxrl": about.model_dump()})})
    with whole_file(path) as file:
        pyarrow.parquet.write_table(table, file, compression="zstd", write_page_checksum=True)
    return list(columns)


def is_fxcache(path: Path) -> bool:
    """By its columns. The vendor's OHLCV files have a close too, but are no MBP-10."""
    found = column_names(path) if path.is_file() and format_of(path) != "dbn" else []
    return "close" in found and not {"rtype", "bid_px_00"} & set(found)


def read_fxcache(table: TimedTable, chosen: Sequence[str] | None) -> Bars:
    path, about, labels = table.path, _about(table.path), Labels(table)
    parts: dict[str, list[NDArray[Any]]] = {}
    known: dict[str, str] = {}  # our name for each column that we know
    stamps, breaks, rows = (list[NDArray[Any]]() for _ in range(3))
    last_labels: dict[str, str] = {}

    def wanted(names: list[str]) -> list[str]:
        if "close" not in names:
            raise BadFile(
                path, "has no close column, so it is no feature cache. For order books, use loader=mbp10."
            )
        known.update({name: name for name in _KNOWN_COLUMNS if name in names})
        if _OUR_CLOSE in names:
            known[_OUR_CLOSE] = known.pop("close")
        values = [*known, *value_columns(path, names, chosen, [*known, *table.named])]
        if parts and set(values) != set(parts):
            raise BadFile(path, "has rows with other keys than its first. Give every row the same.")
        parts.update({name: [] for name in values if name not in parts})
        return values

    for batch, times_ns in table.read(wanted):
        if times_ns is None and not rows:
            table.check_untimed(batch, list(parts))
        labels.add(batch)
        breaks.append(_label_changes(batch, last_labels, table.instrument))
        for name, chunks in parts.items():
            chunks.append(read_values(batch, name).astype(np.float64 if name in known else np.float32))
        stamps += [] if times_ns is None else [times_ns]
        rows.append(batch.row_numbers)
        refuse_too_many_rows(str(path), sum(map(len, rows)), "Choose fewer columns", len(parts))
    count = sum(map(len, rows))
    if count < 2:
        raise BadFile(path, "has fewer than two bars.")
    columns = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    needed = {name: columns[name] for name in (*map(column_name, chosen or ()), "close")}
    columns = without_empty(path, columns) | needed
    bars = Bars(
        about,
        np.concatenate(stamps) if stamps else _FIRST_NS + NANO * np.arange(count),
        bool(stamps),
        "segment" in last_labels,
        np.concatenate(breaks),
        {known[name]: values for name, values in columns.items() if name in known},
        {name: values for name, values in columns.items() if name not in known},
        np.concatenate(rows),
        labels,
    )
    if bars.has_times and not (table.is_trusted or about.tick):
        labels.refuse_shared_times(bars.ns)
    for name in {"close", "spread_bps"} & bars.known.keys():
        bars.refuse(
            path,
            np.isnan(bars.known[name]),
            name,
            "the empty cell is needed in every bar. Fill it, or drop the bar.",
        )
    if table.clock in table.named and (np.diff(bars.ns) < 0).any():
        return bars.in_order()
    bars.refuse(
        path,
        np.diff(bars.ns, prepend=0) < 0,
        table.clock or "",
        "the time is before the bar above. Sort by time.",
    )
    return bars


def _label_changes(batch: TableBatch, last: dict[str, str], instrument: str | None) -> NDArray[np.bool_]:
    changes = np.zeros(len(batch), bool)
    for name in batch.columns.keys() & {*_LABELS_OF_A_BREAK, instrument or "symbol"}:
        labels, index = batch.labels(name)
        changes[0] |= last.get(name) != labels[index[0]]
        changes[1:] |= np.diff(index) != 0
        last[name] = labels[index[-1]]
    return changes


def _about(path: Path) -> About:
    if path.is_dir():
        raise BadFile(path, "is a folder. A feature cache is one file: make it with foxrl features.")
    if format_of(path) != "parquet":
        return About()
    with open_parquet(path) as file:
        stored = (file.metadata.metadata or {}).get(_ATTRS, b"{}")
    try:
        about = About.model_validate(json.loads(stored).get("foxrl", {}))
    except (ValueError, ValidationError, AttributeError):
        raise BadFile(path, "has damaged attrs. Make it again.") from None
    check_format(path, about.format, FORMAT)
    return about
