"""Some rows of a CSV, JSON Lines or Parquet file, and how their cells are spelt."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.market.formats.streams import BadFile

MAX_COLUMNS = 2000
Wanted = Callable[[list[str]], Iterable[str]]  # a file's column names, to those to read


@dataclass
class Spelling:
    """What earlier cells of a file have shown. Later ones must agree."""

    delimiter: str = ","
    decimal: str | None = None
    time_unit_ns: int | None = None  # of times that are numbers
    time_step_ns: int | None = None  # the finest that its times can tell apart
    times_are_floats: bool = False
    times_have_zone: bool | None = None
    differing_repeats: set[str] = field(default_factory=set)


@dataclass
class TableBatch:
    path: Path
    spelling: Spelling
    columns: dict[str, Any]  # of Arrow arrays
    row_numbers: NDArray[np.int64]  # as an editor or a spreadsheet shows them

    def __len__(self) -> int:
        return len(self.row_numbers)

    def only(self, keep: NDArray[np.bool_]) -> "TableBatch":
        if keep.all():
            return self
        columns = {name: column.filter(keep) for name, column in self.columns.items()}
        return TableBatch(self.path, self.spelling, columns, self.row_numbers[keep])

    def refuse(self, wrong: NDArray[np.bool_], column: str, cause: str) -> None:
        """Raises for the first cell that is `wrong`, if there is one."""
        if wrong.any():
            at = int(wrong.argmax())
            cell = self.columns[column].slice(at, 1)
            cell = (
                str(cell[0])
                if pa.types.is_nested(cell.type)
                else cell.cast(pa.string(), safe=False)[0].as_py()
            )
            shown = "the empty cell" if not cell else repr(cell[:40])
            raise BadFile(self.path, f"row {self.row_numbers[at]:,}, column {spelt(column)}: {shown} {cause}")

    def labels(self, name: str) -> tuple[list[str], NDArray[Any]]:
        """The distinct texts of a column, and each row's index among them."""
        cells = self.text(name).fill_null("").dictionary_encode()
        trimmed = pc.utf8_trim_whitespace(cells.dictionary).dictionary_encode()
        return trimmed.dictionary.to_pylist(), trimmed.indices.to_numpy()[cells.indices.to_numpy()]

    def text(self, name: str) -> Any:
        try:
            return self.columns[name].cast(pa.string())
        except pa.ArrowException:
            raise BadFile(
                self.path, f"column {name} holds {self.columns[name].type}, not plain values."
            ) from None


class _Name(str):
    spelt: str


def spelt(name: str) -> str:
    """A `column_name` as its file has it, for messages."""
    return name.spelt if isinstance(name, _Name) else name


def column_name(text: str) -> str:
    """`Bid Px 00` is bid_px_00, and a flattened `hd.ts_event` is ts_event."""
    name = _Name(re.sub(r"[\s-]+", "_", text.strip().lower()).removeprefix("hd."))
    name.spelt = text.strip()
    return name


def pick_columns(
    path: Path, spelling: Spelling, names: list[str], column: Callable[[int], Any], wanted: Iterable[str]
) -> dict[str, Any]:
    """Of columns with one name, the first."""
    columns = {}
    for name in wanted:
        first, *repeats = (column(index) for index, other in enumerate(names) if other == name)
        if not all(first.equals(repeat) for repeat in repeats):
            spelling.differing_repeats.add(name)
        first = first.combine_chunks() if isinstance(first, pa.ChunkedArray) else first
        columns[name] = first.dictionary_decode() if pa.types.is_dictionary(first.type) else first
    return columns


def check_width(path: Path, names: list[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise BadFile(path, f"has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Drop some.")


def matches(text: Any, pattern: str) -> NDArray[np.bool_]:
    return flags(pc.match_substring_regex(text, pattern))


def flags(array: Any) -> NDArray[np.bool_]:
    result: NDArray[np.bool_] = array.fill_null(False).to_numpy(zero_copy_only=False)
    return result


def try_cast(array: Any, kind: Any) -> Any:
    try:
        return array.cast(kind)
    except pa.ArrowException:
        return None
