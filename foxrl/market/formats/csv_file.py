"""Rows of a delimited text file, whatever its delimiter, encoding and title lines."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foxrl.market.formats.batch import (
    Spelling,
    TableBatch,
    Wanted,
    check_width,
    column_name,
    flags,
    pick_columns,
)
from foxrl.market.formats.streams import MAX_LINE_CHARS, BadFile, format_of, open_text, read_line
from foxrl.market.formats.times import TIME_COLUMNS

BLOCK_CHARS = 1 << 22
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 50
_TELLING_NAMES = {*TIME_COLUMNS, "bid_px_00", "close"}


def csv_batches(
    path: Path, wanted: Wanted, telling: Iterable[str] = (), type_of: Callable[[str], Any] | None = None
) -> Iterator[TableBatch]:
    """`telling` are names that tell the header from a title. `type_of` is for a file that a program wrote."""
    header_row, delimiter, header = _find_header(path, {*_TELLING_NAMES, *map(column_name, telling)})
    names = list(map(column_name, header))
    check_width(path, names)
    chosen = list(wanted(names))
    types = {at: type_of(name) for at, name in enumerate(names) if type_of and name in chosen}
    return _batches(path, header_row, delimiter, header, names, chosen, types)


def named_batches(path: Path, given: Sequence[str], wanted: Wanted) -> Iterator[TableBatch]:
    """Of a table without a header, whose first columns have the `given` names."""
    row, delimiter, cells, header = _first_of_numbers(path)
    if len(cells) < len(given):
        raise BadFile(path, f"row {row:,} has {len(cells)} cells, and the given header names {len(given)}.")
    names = [*map(column_name, given), *[""] * (len(cells) - len(given))]
    check_width(path, names)
    return _batches(path, row - 1, delimiter, header or names, names, list(wanted(names[: len(given)])))


def headerless_batches(path: Path, name_first: Callable[[list[str]], dict[str, Any]]) -> Iterator[TableBatch]:
    """Of a table of numbers. `name_first` takes a row's cells, and names the first columns with their types.

    A block whose cells are not plainly of those types comes as text.
    """
    format_of(path)
    row, delimiter, cells, header = _first_of_numbers(path)
    types = name_first(cells)
    names = [*types, *[""] * (len(cells) - len(types))]
    return _batches(
        path, row - 1, delimiter, header or names, names, [*types], dict(enumerate(types.values()))
    )


def _first_of_numbers(path: Path) -> tuple[int, str, list[str], list[str] | None]:
    """That row's number, delimiter and cells, and the header, if someone has added one."""
    rows = _first_rows(path)
    first = next((at for at, (*_, cells) in enumerate(rows) if _is_of_numbers(cells)), 0)
    has_header = first and len(rows[first - 1][2]) == len(rows[first][2])
    return *rows[first], rows[first - 1][2] if has_header else None


def _batches(
    path: Path,
    header_row: int,
    delimiter: str,
    header: list[str],
    names: list[str],
    chosen: list[str],
    types: Mapping[int, Any] | None = None,
) -> Iterator[TableBatch]:
    plain_types = types if delimiter == "," else None  # with another, a point may group thousands
    spelling = Spelling(delimiter)
    read = [str(index) for index, name in enumerate(names) if name in chosen]
    with open_text(path) as text:
        for _ in range(header_row):
            read_line(path, text)
        next_row = header_row + 1
        while block := _read_block(path, text, BLOCK_CHARS // (4 if plain_types else 1)):
            if table := plain_types and _plain(block, len(names), plain_types):
                rows = len(table)
                row_numbers = next_row + np.arange(len(table))
                is_data = np.ones(len(table), bool)
            else:
                table, row_numbers, rows = _parse(path, block, delimiter, len(names), read, next_row)
                is_data = _is_data(table, header)
            next_row += rows
            table = table if is_data.all() else table.filter(is_data)
            if len(table):
                columns = pick_columns(path, spelling, names, partial(_column, table), chosen)
                yield TableBatch(path, spelling, columns, row_numbers[is_data])


def _is_of_numbers(cells: list[str]) -> bool:
    """By most of its cells, so that a damaged first row is not passed over as a title."""
    return sum(cell.strip(" -")[:1].isdigit() for cell in cells) > max(len(cells) / 2, 1)


def _column(table: Any, index: int) -> Any:
    return table[str(index)]


def _first_rows(path: Path) -> list[tuple[int, str, list[str]]]:
    """Each one's number, delimiter and cells."""
    with open_text(path) as text:
        lines = [read_line(path, text) for _ in range(_MOST_TITLE_LINES)]
    candidates = []
    for row, line in enumerate(lines, 1):
        if line.strip() and not line.lower().startswith(("sep=", '"sep=')):
            splits = [(delimiter, _cells(line.lstrip("# "), delimiter)) for delimiter in _DELIMITERS]
            candidates.append((row, *max(splits, key=lambda split: len(split[1]))))
    if not candidates:
        raise BadFile(path, "has no header and no rows.")
    return candidates


def _find_header(path: Path, telling: set[str]) -> tuple[int, str, list[str]]:
    candidates = _first_rows(path)

    def is_header(cells: list[str]) -> bool:
        return sum(map(bool, cells)) > 1 and not telling.isdisjoint(map(column_name, cells))

    return next((found for found in candidates if is_header(found[2])), candidates[0])


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _read_block(path: Path, text: IO[str], chars: int) -> str:
    """Whole lines, and not ending inside quotes."""
    parts = [text.read(chars), read_line(path, text)]
    quotes, added = sum(part.count('"') for part in parts if '"' in part), 0
    while quotes % 2 and added < MAX_LINE_CHARS and (line := read_line(path, text)):
        parts.append(line)
        quotes, added = quotes + line.count('"'), added + len(line)
    return "".join(parts)


def _plain(block: str, width: int, types: Mapping[int, Any]) -> Any:
    """The table, or None. Reading numbers at once takes half as long as reading their text first."""
    names = list(map(str, range(width)))
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(block.encode()),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=4 * len(block), column_names=names),
            pyarrow.csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types={str(at): kind for at, kind in types.items()},
                null_values=[],
                include_columns=list(map(str, types)),
            ),
        )
    except pa.ArrowException:
        return None


def _parse(
    path: Path, block: str, delimiter: str, width: int, read: list[str], first_row: int
) -> tuple[Any, Any, int]:
    """The table, the number of each of its rows, and how many rows the block held."""
    odd_rows: list[Any] = []
    content = block.encode()

    def set_aside(row: Any) -> str:
        odd_rows.append(row)
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=list(map(str, range(width)))
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(read, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                include_columns=read,
            ),
        )
    except pa.ArrowException as error:
        raise BadFile(path, f"cannot be read as CSV from row {first_row:,} on ({error}).") from error
    for row in odd_rows:
        if row.text.strip(f' \t"{delimiter}\x1a') and not row.text.startswith("#"):
            raise BadFile(
                path,
                f"row {first_row + row.number - 1:,} has {row.actual_columns} cells, and those above "
                f"have {width}. "
                "If the file is cut short, get it again; otherwise correct that row.",
            )
    rows = len(table) + len(odd_rows)
    row_numbers = first_row + np.delete(np.arange(rows), [row.number - 1 for row in odd_rows])
    if block.count('"') % 2 and rows < block.count("\n"):
        raise BadFile(
            path, f"has a quote that is never closed, near row {first_row + rows - 1:,}. Remove it."
        )
    return table, row_numbers, rows


def _is_data(table: Any, header: list[str]) -> Any:
    """Not an empty row, nor the header again where files were joined."""
    is_blank, is_header = np.ones(len(table), bool), np.ones(len(table), bool)
    for index, column in zip(table.column_names, table.columns, strict=True):
        text = pc.utf8_trim(column.combine_chunks().fill_null(""), " \t\ufeff")
        is_blank &= flags(pc.equal(text, ""))
        is_header &= flags(pc.equal(text, header[int(index)].strip()))
        if not (is_blank | is_header).any():
            break
    return ~(is_blank | is_header)
