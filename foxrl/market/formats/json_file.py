"""Rows of a JSON Lines file, with the vendor's nested `hd` and `levels` laid flat."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from foxrl.market.formats.batch import Spelling, TableBatch, Wanted, check_width, column_name, pick_columns
from foxrl.market.formats.csv_file import BLOCK_CHARS
from foxrl.market.formats.streams import BadFile, open_text, read_line
from foxrl.market.records import DEPTH


def json_batches(path: Path, wanted: Wanted) -> Iterator[TableBatch]:
    spelling, next_row = Spelling(decimal="."), 1
    with open_text(path) as text:
        while block := text.read(BLOCK_CHARS) + read_line(path, text):
            lines = block.removesuffix("\n").split("\n")
            numbered = {row: line for row, line in enumerate(lines, next_row) if line.strip()}
            next_row += len(lines)
            if numbered:
                flat = _parse_alike(block, len(numbered)) or _parse_each(path, numbered)
                names = list(map(column_name, flat))
                check_width(path, names)
                columns = pick_columns(path, spelling, names, list(flat.values()).__getitem__, wanted(names))
                yield TableBatch(path, spelling, columns, np.array(list(numbered)))


def _parse_alike(block: str, rows: int) -> dict[str, Any] | None:
    """Arrow is quick, but needs each key to keep its type, and cannot say which line is wrong."""
    content = block.encode()
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(content), pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1)
        )
        table = table.flatten()
        flat = {name: table[name].combine_chunks() for name in table.column_names}
        levels = flat.pop("levels", None)
        depths = 0 if levels is None else min(pc.max(pc.list_value_length(levels)).as_py() or 0, DEPTH)
        for depth in range(depths):
            level = pc.list_element(levels, depth)
            flat |= {
                f"{key.name}_{depth:02}": values
                for key, values in zip(level.type, level.flatten(), strict=True)
            }
    except (pa.ArrowException, TypeError):
        return None
    # Arrow takes text in whole seconds for a time, and forgets whether it had a zone.
    return (
        flat
        if len(table) == rows and not any(pa.types.is_timestamp(column.type) for column in flat.values())
        else None
    )


def _parse_each(path: Path, lines: dict[int, str]) -> dict[str, Any]:
    rows = [_flat(path, row, line) for row, line in lines.items()]
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_width(path, names)
    return {name: pa.array([_as_text(row.get(name)) for row in rows], pa.string()) for name in names}


def _flat(path: Path, row: int, line: str) -> dict[str, Any]:
    try:
        found = json.loads(line.lstrip("\ufeff"), parse_float=str, parse_int=str)
        flat: dict[str, Any] = found.pop("hd", {}) | found
        for depth, level in enumerate(flat.pop("levels", ())):
            flat |= {f"{key}_{depth:02}": value for key, value in level.items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise BadFile(
            path,
            f"row {row:,} is not one JSON record. If the file is cut short, get it again; from pandas, write "
            "it with orient='records', lines=True.",
        ) from None
    return flat


def _as_text(value: Any) -> str | None:
    return None if value is None else str(value).encode(errors="replace").decode()
