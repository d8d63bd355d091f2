"""The times of a table's rows, which may be local, or lack their date."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.market.formats.batch import TableBatch, flags, matches, try_cast
from foxrl.market.formats.numbers import floats, is_numeric, trimmed
from foxrl.market.formats.times import EARLIEST_NS, LATEST_NS, UNITS_NS, times
from foxrl.market.records import DAY_NS, HOUR_NS, NANO, day_number
from foxrl.market.table.layout import Found, Layout

_TIME_OF_DAY = r"^(?P<h>\d\d?):(?P<m>[0-5]\d):(?P<s>[0-5]\d)(?:[.,](?P<f>\d{1,9}))?$"
_DATE = r"^(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)([ T]00:00:00[.0]*)?$"
_NEEDS_DATE = (
    "has no date. Give it with loader.date=2024-01-31, with loader.date=name if the file's name holds it, or "
    "with loader.columns.date."
)
_OTHER_SPELLINGS = (
    "is not a time from 1990 to 2099, such as 2024-01-31 14:30:00.123 or a count since 1970. Correct it, or "
    "give the spelling, as in \"loader.time_format='%d/%m/%Y %H:%M:%S'\". For a count since midnight, give "
    "loader.time_unit and loader.date."
)


def row_times(batch: TableBatch, layout: Layout, found: Found) -> NDArray[np.int64]:
    name = found.named["time"]
    if not (layout.day or "date" in found.named):
        times_ns, is_local = _with_date(batch, name, layout)
    else:
        of_day = _of_day(batch, name, layout)
        days = day_number(layout.day) if layout.day else _days(batch, found.named["date"])
        is_evening = (layout.day_start_hour > 12) & (of_day >= layout.day_start_hour * HOUR_NS)
        times_ns, is_local = (days - is_evening) * DAY_NS + of_day, True
    batch.refuse((times_ns < EARLIEST_NS) | (times_ns >= LATEST_NS), name, _OTHER_SPELLINGS)
    return _in_utc(batch, name, times_ns, layout.timezone) if is_local else times_ns


def _with_date(batch: TableBatch, name: str, layout: Layout) -> tuple[NDArray[np.int64], bool]:
    """And whether they are local. A count since 1970 never is."""
    if layout.time_format and not pa.types.is_timestamp(batch.columns[name].type):
        batch.refuse(np.full(1, "%y" not in layout.time_format.lower()), name, _NEEDS_DATE)
        return _by_format(batch, name, layout.time_format), "%z" not in layout.time_format
    column = batch.columns[name]
    if not (pa.types.is_timestamp(column.type) or is_numeric(column.type)):
        batch.refuse(matches(batch.text(name)[:1], _TIME_OF_DAY), name, _NEEDS_DATE)
    if (counts := _fractional_counts(column)) is not None:
        unit_ns = NANO if counts[0] < LATEST_NS / NANO else UNITS_NS["ms"]
        counts = counts.clip(0, LATEST_NS / unit_ns)
        whole = np.floor(counts)
        # A float holds such a time to a quarter of a microsecond, and the rest is noise.
        micros = np.rint((counts - whole) * (unit_ns // 1000)).astype(np.int64)
        return whole.astype(np.int64) * unit_ns + 1000 * micros, False
    return times(batch, name, _OTHER_SPELLINGS), batch.spelling.times_have_zone is False


def _fractional_counts(column: Any) -> NDArray[np.float64] | None:
    """Seconds or milliseconds, if floats hold them whole. That is twenty times as fast as through text."""
    if pa.types.is_string(column.type) and "." in (column[0].as_py() or ""):
        if pc.max(pc.binary_length(column)).as_py() > 18 or matches(column, "[eE]").any():
            return None
        column = try_cast(column, pa.float64())
    if column is None or not pa.types.is_float64(column.type):
        return None
    counts: NDArray[np.float64] = column.to_numpy(zero_copy_only=False)
    return counts if (counts < LATEST_NS / UNITS_NS["ms"]).all() else None


def _by_format(batch: TableBatch, name: str, time_format: str) -> NDArray[np.int64]:
    import pandas as pd  # Arrow's parser has no fractions of a second

    text = trimmed(batch, name)
    if time_format.startswith("%H%M%S"):  # as a number, 09:30 has lost its zero
        text = pc.utf8_lpad(text, 9 if time_format == "%H%M%S%f" else 6, "0")
    parsed = pd.to_datetime(text.to_pandas(), format=time_format, errors="coerce", utc=True)
    is_time = parsed.dt.year.between(1900, 2099).to_numpy()
    batch.refuse(~is_time, name, f"does not fit loader.time_format={time_format}. Correct one of them.")
    return np.asarray(parsed.dt.as_unit("ns").astype("int64"))


def _of_day(batch: TableBatch, name: str, layout: Layout) -> NDArray[np.int64]:
    if layout.time_format:
        return _by_format(batch, name, layout.time_format) % DAY_NS
    kind = batch.columns[name].type
    if unit := (kind.unit if pa.types.is_duration(kind) else layout.time_unit):
        if pa.types.is_duration(kind):
            counts = batch.columns[name].cast(pa.int64()).to_numpy(zero_copy_only=False) * 1.0
        else:
            counts = floats(batch, name)
        times_ns = np.rint(counts.clip(-1, DAY_NS) * UNITS_NS[unit])
        cause = "is not within a day after midnight. Correct it, or loader.time_unit."
        batch.refuse(~((times_ns >= 0) & (times_ns < DAY_NS)), name, cause)
        return np.asarray(times_ns, np.int64)
    parts = pc.extract_regex(trimmed(batch, name), _TIME_OF_DAY)
    cause = "is not a time of day, such as 14:30:00.123. For a count since midnight, give loader.time_unit."
    batch.refuse(flags(parts.is_null()), name, cause)
    *whole, fraction = parts.flatten()
    hours, minutes, seconds, nanos = (
        part.cast(pa.int64()).to_numpy() for part in (*whole, pc.utf8_rpad(fraction, 9, "0"))
    )
    batch.refuse(hours > 23, name, cause)
    return np.asarray(((hours * 60 + minutes) * 60 + seconds) * NANO + nanos)


def _days(batch: TableBatch, name: str) -> NDArray[np.int64]:
    labels, index = batch.labels(name)
    texts = pc.replace_substring_regex(pa.array(labels, pa.string()), _DATE, r"\1-\2-\3")
    days = pc.strptime(texts, "%Y-%m-%d", "s", error_is_null=True)
    is_date = flags(pc.equal(pc.strftime(days, "%Y-%m-%d"), texts)) & matches(texts, "^(199|20)")
    batch.refuse(~is_date[index], name, "is not a date, such as 2024-01-31 or 20240131. Correct it.")
    return np.asarray(days.cast(pa.int64()).to_numpy()[index] // 86_400)


def _in_utc(batch: TableBatch, name: str, local_ns: NDArray[np.int64], zone: str) -> NDArray[np.int64]:
    if zone == "UTC":
        return local_ns
    import pandas as pd  # it has the zones on every system

    # Clocks change on a whole minute, and rows are many to a minute.
    minutes = local_ns // (60 * NANO)
    firsts = np.flatnonzero(np.diff(minutes, prepend=0))
    local = pd.DatetimeIndex((minutes[firsts] * 60 * NANO).view("datetime64[ns]"))
    placed = local.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    lengths = np.diff(firsts, append=len(minutes))
    cause = f"falls in the hour at which the clocks of {zone} change. Save the times with their offset."
    batch.refuse(placed.isna().repeat(lengths), name, cause)
    return np.asarray(local_ns + (placed.asi8 - local.asi8).repeat(lengths))
