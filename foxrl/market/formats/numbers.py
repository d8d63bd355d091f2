"""Numbers in cells, as the vendor, pandas and spreadsheets in any locale write them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.market.formats.batch import TableBatch, flags, matches, try_cast

_BLANK = r"(?i)^(|nan|nat|na|n/a|#n/a|<na>|null|none)$"
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SPACES = "[ '\u00a0\u2009\u202f\u2019]"


def floats(batch: TableBatch, name: str) -> NDArray[np.float64]:
    """NaN where a cell is blank."""
    column = batch.columns[name]
    if pa.types.is_float32(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # as float32, 9.37 is 9.3699999
    elif not is_numeric(column.type):
        text = batch.text(name)
        column = try_cast(text, pa.float64() if batch.spelling.decimal == "." else pa.int64())
        column = plain_text(batch, name) if column is None else column
    column = column if pa.types.is_float64(column.type) else column.cast(pa.float64(), safe=False)
    values: NDArray[np.float64] = column.to_numpy(zero_copy_only=False)
    batch.refuse(np.isinf(values), name, "is infinite. Correct or empty it.")
    return values


def whole_numbers(batch: TableBatch, name: str, bits: int, may_be_blank: Any = False) -> NDArray[np.int64]:
    if pa.types.is_int64((column := batch.columns[name]).type) and not column.null_count:
        values, is_whole = column.to_numpy(), True
    else:
        values = floats(batch, name)
        values = np.where(np.isnan(values) & may_be_blank, 0, values)
        is_whole = values == np.floor(values)
    fits = (values >= 0) & (values < 2**bits) & is_whole
    batch.refuse(~fits, name, f"is not a whole number from 0 to {2**bits - 1:,}. Correct it.")
    return np.asarray(values, np.int64)


def identifiers(batch: TableBatch, name: str) -> NDArray[np.uint64]:
    """Whole numbers of which no digit may be lost."""
    if (
        not pa.types.is_floating(batch.columns[name].type)
        and (exact := try_cast(batch.columns[name], pa.uint64())) is not None
        and not exact.null_count
    ):
        return np.asarray(exact.to_numpy())
    if not is_numeric(batch.columns[name].type):
        cause = "has lost digits, as spreadsheets do to long numbers. Use the original file."
        batch.refuse(matches(batch.text(name), r"\d[eE]"), name, cause)
    return whole_numbers(batch, name, 53).astype(np.uint64)


def is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def plain_text(batch: TableBatch, name: str) -> Any:
    """The cells as plain numbers with a decimal point, or null."""
    text = trimmed(batch, name)
    text = pc.replace_substring(text, "\u2212", "-")
    text = pc.replace_substring_regex(text, r"^\(([\d.,]+)\)$", r"-\1")
    if batch.spelling.decimal is None and matches(text, f"^[-+]?([0-9]|{_SPACES})*[.,][-+0-9.,eE]*$").any():
        batch.spelling.decimal = _decimal_mark(batch, name, text)
    decimal = batch.spelling.decimal or "."
    group = f"({_SPACES}|{'[.]' if decimal == ',' else ','})"
    grouped = matches(text, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, group, ""), text)
    cause = f"is not a number with '{decimal}' as its decimal mark. Correct it."
    if decimal == ",":
        batch.refuse(matches(text, "[.]"), name, cause)
        text = pc.replace_substring(text, ",", ".")
    batch.refuse(flags(text.is_valid()) & ~matches(text, _PLAIN), name, cause)
    return pc.replace_substring_regex(text, r"^\+", "")


def trimmed(batch: TableBatch, name: str) -> Any:
    text = pc.utf8_trim_whitespace(batch.text(name))
    return pc.if_else(matches(text, _BLANK), None, text)


def significant_digits(text: Any) -> int:
    """The most that any of these numbers in exponent form shows."""
    mantissas = pc.replace_substring_regex(text, r"[eE].*|\D", "")
    return int(pc.max(pc.utf8_length(mantissas)).as_py())


def _decimal_mark(batch: TableBatch, name: str, text: Any) -> str:
    """1,234 alone could be either, so every column is asked."""
    texts = [column for column in batch.columns.values() if pa.types.is_string(column.type)]
    cells = pc.utf8_trim_whitespace(pa.concat_arrays([text, *texts]))
    votes = {}
    for mark, group in (".,", ",."):
        shows_it = (
            rf"^[-+]?(\d*[{mark}](\d{{1,2}}|\d{{4,}}|\d+[eE][-+]?\d+)|(0?|\d{{4,}})[{mark}]\d+"
            rf"|\d+(([{group}]|{_SPACES})\d{{3}})+[{mark}]\d+|\d+([{group}]\d{{3}}){{2,}})$"
        )
        votes[mark] = int(matches(cells, shows_it).sum())
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    doubtful = "[.,]" if batch.spelling.delimiter == ";" else ","
    batch.refuse(
        matches(text, doubtful),
        name,
        "may hold a decimal mark or a thousands mark. Save numbers with a decimal point and no grouping.",
    )
    return "."
