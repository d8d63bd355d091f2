"""A feature cache: a table of bars, each with a close, a spread and any number of features."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveFloat, ValidationError

from foxrl.config.validate import Tick
from foxrl.contracts.data import FUTURES_DAY
from foxrl.errors import check_format
from foxrl.files import whole_file
from foxrl.market.alpha.columns import LABELS, read_values, value_columns
from foxrl.market.alpha.history import history_columns
from foxrl.market.formats.batch import Batch
from foxrl.market.formats.streams import BadFile, format_of
from foxrl.market.formats.tables import batches, clock_column, column_names, open_parquet, time_column
from foxrl.market.formats.times import times
from foxrl.market.records import NANO
from foxrl.market.rows import Market, refuse_too_many_rows
from foxrl.market.sampling import FEATURES

FORMAT = 1
_ATTRS = b"PANDAS_ATTRS"  # pandas keeps this as `DataFrame.attrs`, so it outlasts editing
_KNOWN_COLUMNS = ("close", "alpha_logit", *FEATURES)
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


@dataclass
class Bars:
    about: About
    ns: NDArray[np.int64]
    has_times: bool
    has_segments: bool
    follows_break: NDArray[np.bool_]
    known: dict[str, NDArray[np.float64]]  # the columns that foxrl knows by name
    others: dict[str, NDArray[np.float32]]


def write_fxcache(path: Path, market: Market) -> list[str]:
    """Returns the names of its columns."""
    feed, signals = market.feed, market.signals
    columns: dict[str, Any] = {
        "ts_recv": pa.array(market.row_ns, pa.timestamp("ns", "UTC")),
        "segment": market.row_session,
        "close": market.mid_ticks * feed.tick_nano / NANO,
        **{name: market.feature(name) for name in FEATURES},
        **dict(history_columns(market)),
    }
    unknown = np.arange(len(market)) < signals.first_row
    columns |= {name: pa.array(values, mask=unknown) for name, values in signals.columns.items()}
    about = About(
        name=feed.name,
        tick=feed.tick_nano / NANO,
        tick_value=feed.tick_value,
        currency=feed.currency,
        synthetic=feed.synthetic,
        matching=feed.matching,
        day_start=feed.day_start,
    )
    table = pa.table(columns, metadata={_ATTRS: json.dumps({"foxrl": about.model_dump()})})
    with whole_file(path) as file:
        pyarrow.parquet.write_table(table, file, compression="zstd", write_page_checksum=True)
    return list(columns)


def is_fxcache(path: Path) -> bool:
    """By its columns. The vendor's OHLCV files have a close too, but are no MBP-10."""
    found = column_names(path) if path.is_file() and format_of(path) != "dbn" else []
    return "close" in found and not {"rtype", "bid_px_00"} & set(found)


def read_fxcache(path: Path, chosen: Sequence[str] | None) -> Bars:
    about, clock = _about(path), None
    parts: dict[str, list[NDArray[Any]]] = {}
    stamps: list[NDArray[np.int64]] = []
    breaks: list[NDArray[np.bool_]] = []
    labels: dict[str, str] = {}

    def wanted(names: list[str]) -> list[str]:
        nonlocal clock
        if "close" not in names:
            raise BadFile(
                path, "has no close column, so it is no feature cache. For order books, use loader=mbp10."
            )
        clock = clock_column(names)
        values = [
            *(name for name in _KNOWN_COLUMNS if name in names),
            *value_columns(path, names, chosen, _KNOWN_COLUMNS),
        ]
        if parts and set(values) != set(parts):
            raise BadFile(path, "has rows with other keys than its first. Give every row the same.")
        parts.update({name: [] for name in values if name not in parts})
        return [*values, *(name for name in (clock, *_LABELS_OF_A_BREAK) if name in names)]

    for batch in batches(path, wanted):
        for name, chunks in parts.items():
            chunks.append(
                read_values(batch, name).astype(np.float64 if name in _KNOWN_COLUMNS else np.float32)
            )
        for name in {"close", "spread_bps"} & set(parts):
            batch.refuse(np.isnan(parts[name][-1]), name, "is needed in every bar. Fill it, or drop the bar.")
        if clock is not None and not _is_row_number(batch, clock):
            stamps.append(times(batch, clock))
            before = stamps[-2][-1] if len(stamps) > 1 else 0
            batch.refuse(
                np.diff(stamps[-1], prepend=before) < 0, clock, "is before the bar above. Sort by time."
            )
        breaks.append(_label_changes(batch, labels))
        refuse_too_many_rows(str(path), sum(map(len, breaks)), "Choose fewer columns", len(parts))
    count = sum(map(len, breaks))
    if count < 2:
        raise BadFile(path, "has fewer than two bars.")
    columns = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    return Bars(
        about,
        np.concatenate(stamps) if stamps else _FIRST_NS + NANO * np.arange(count),
        bool(stamps),
        "segment" in labels,
        np.concatenate(breaks),
        {name: values for name, values in columns.items() if name in _KNOWN_COLUMNS},
        {name: values for name, values in columns.items() if name not in _KNOWN_COLUMNS},
    )


def _is_row_number(batch: Batch, clock: str) -> bool:
    if time_column([clock]):
        return False
    first = batch.text(clock)[0].as_py() or ""
    return first.isdecimal() and len(first) < 9


def _label_changes(batch: Batch, last: dict[str, str]) -> NDArray[np.bool_]:
    changes = np.zeros(len(batch), bool)
    for name in batch.columns.keys() & _LABELS_OF_A_BREAK:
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
