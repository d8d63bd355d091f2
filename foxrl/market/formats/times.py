"""Times in cells: ISO 8601, or a count since 1970. Those without a zone are UTC."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.market.formats.batch import TableBatch, flags, matches, try_cast
from foxrl.market.formats.numbers import plain_text, significant_digits, trimmed
from foxrl.market.records import NANO

TIME_COLUMNS = ("ts_recv", "ts_event", "timestamp", "time", "datetime", "ts", "date_time", "time_ns", "ts_ns")

# Counts in seconds, milli-, micro- and nanoseconds cannot be confused within these years.
EARLIEST_NS, LATEST_NS = 631_152_000 * NANO, 4_102_444_800 * NANO
UNITS_NS = {"s": NANO, "ms": 1_000_000, "us": 1000, "ns": 1}
_NOT_A_TIME = (
    "is not a time from 1990 to 2099. Write times as in 2024-01-31T14:30:00.123456789Z, or as nanoseconds "
    "since 1970."
)
_ZONE = r"\d:\d\d.*(Z|[-+]\d\d(:?\d\d)?)$"
_TIDYING = (
    (r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3"),
    (r"^([-\d]{10})[ Tt_]+(\d):", r"\1T0\2:"),
    (r"^([-\d]{10})[ Tt_]+", r"\1T"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"\s*(UTC|GMT|z|Z)$", "Z"),
    (r"\s+([-+]\d)", r"\1"),
)
_FEWEST_DIGITS = 13  # milliseconds


def times(batch: TableBatch, name: str, cause: str = _NOT_A_TIME) -> NDArray[np.int64]:
    column = batch.columns[name]
    batch.refuse(flags(column.is_null(nan_is_null=True)), name, cause)
    if pa.types.is_timestamp(column.type):
        batch.spelling.times_have_zone = column.type.tz is not None
        counts, unit_ns = column.cast(pa.int64()).to_numpy(), UNITS_NS[column.type.unit]
        _saw_step(batch, unit_ns)
    elif not pa.types.is_floating(column.type) and (whole := try_cast(column, pa.int64())) is not None:
        counts = whole.to_numpy()
        unit_ns = _unit_ns(batch, counts[0])
        _saw_step(batch, unit_ns)
    elif re.search(r"\d[-/:]\d|^\d{4}\.\d\d\.", batch.text(name)[0].as_py()):
        counts, unit_ns = _from_text(batch, name, cause), 1
    else:
        counts, unit_ns = _from_fractions(batch, name, cause), 1
    batch.refuse((counts < EARLIEST_NS // unit_ns) | (counts >= LATEST_NS // unit_ns), name, cause)
    result: NDArray[np.int64] = counts * unit_ns
    return result


def _unit_ns(batch: TableBatch, first: float) -> int:
    if batch.spelling.time_unit_ns is None:
        fitting = (unit for unit in UNITS_NS.values() if EARLIEST_NS <= float(first) * unit < LATEST_NS)
        batch.spelling.time_unit_ns = next(fitting, 1)
    return batch.spelling.time_unit_ns


def _saw_step(batch: TableBatch, step_ns: int) -> None:
    batch.spelling.time_step_ns = min(step_ns, batch.spelling.time_step_ns or step_ns)


def _from_text(batch: TableBatch, name: str, cause: str) -> Any:
    text, spelling = batch.text(name), batch.spelling
    parsed = None if spelling.times_have_zone is None else try_cast(text, _timestamp(batch))
    if parsed is None:
        text = trimmed(batch, name).fill_null("")
        for pattern, replacement in _TIDYING:
            text = pc.replace_substring_regex(text, pattern, replacement)
        has_zone = matches(text, _ZONE)
        if spelling.times_have_zone is None:
            spelling.times_have_zone = bool(has_zone[0])
        parsed = try_cast(text, _timestamp(batch))
    if parsed is None:
        at = _first_uncastable(text, _timestamp(batch))
        is_time = any(try_cast(text[at : at + 1], pa.timestamp("ns", zone)) for zone in (None, "UTC"))
        cause = "mixes times with and without a zone. Give each one its zone." if is_time else cause
        batch.refuse(np.arange(len(text)) == at, name, cause)
    if spelling.time_step_ns != 1:
        fractions = pc.replace_substring_regex(text, r"^[^.]*\.?(\d*).*", r"\1")
        digits = pc.max(pc.utf8_length(fractions)).as_py()
        _saw_step(batch, 10 ** (9 - digits) if matches(text, r":\d\d:\d\d").any() else 60 * NANO)
    return parsed.cast(pa.int64()).to_numpy()


def _timestamp(batch: TableBatch) -> Any:
    return pa.timestamp("ns", "UTC" if batch.spelling.times_have_zone else None)


def _first_uncastable(text: Any, kind: Any) -> int:
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if try_cast(text[low:middle], kind) is None else (middle, high)
    return low


def _from_fractions(batch: TableBatch, name: str, cause: str) -> Any:
    """Through Decimal, since a float holds such a time only to 256 ns."""
    is_float = pa.types.is_floating(batch.columns[name].type)
    text = batch.text(name) if is_float else plain_text(batch, name)
    batch.refuse(flags(text.is_null()) | matches(text, r"[eE]\+?\d{3}|inf"), name, cause)
    unit_ns = _unit_ns(batch, float(text[0].as_py()))
    digits = significant_digits(text)
    in_exponent_form = matches(text, "[eE]")
    if digits < _FEWEST_DIGITS and batch.spelling.time_step_ns is None and not is_float:
        batch.refuse(
            in_exponent_form,
            name,
            "has lost digits, as spreadsheets do to long numbers. Use the original file, or write "
            "times as text.",
        )
    batch.spelling.times_are_floats |= is_float or bool(in_exponent_form.any())
    _saw_step(batch, 10 ** max(0, 19 - digits))
    exact = (int(Decimal(cell) * unit_ns) for cell in text.to_pylist())
    return np.array([min(max(count, 0), LATEST_NS) for count in exact])
