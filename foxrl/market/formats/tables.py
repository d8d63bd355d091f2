"""Named columns from CSV, JSON Lines or Parquet, some rows at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from foxrl.market.formats.batch import Spelling, TableBatch, Wanted, check_width, column_name, pick_columns
from foxrl.market.formats.csv_file import csv_batches
from foxrl.market.formats.json_file import json_batches
from foxrl.market.formats.streams import GET_AGAIN, BadFile, format_of, open_bytes
from foxrl.market.formats.times import TIME_COLUMNS

_PARQUET_ROWS = 24_000  # at a power of two, the columns would compete for lines of the CPU's cache
_PARQUET_BUFFER_BYTES = 1 << 16  # or else a whole row group is held
_PANDAS_INDEX = ("", "index", "__index_level_0__", "unnamed:_0", "level_0")


def batches(path: Path, wanted: Wanted) -> Iterator[TableBatch]:
    kind = format_of(path)
    if kind == "dbn":
        raise BadFile(path, "is a DBN file, and a table is needed here: CSV, Parquet or JSON Lines.")
    return {"csv": csv_batches, "json": json_batches, "parquet": _parquet_batches}[kind](path, wanted)


def column_names(path: Path) -> list[str]:
    found: list[str] = []

    def note(names: list[str]) -> list[str]:
        found.extend(names)
        return names[:1]

    next(batches(path, note), None)
    return found


def time_column(names: list[str]) -> str | None:
    return next((name for name in TIME_COLUMNS if name in names), None)


def index_columns(names: list[str]) -> list[str]:
    """Where pandas has put an index that had no name."""
    return [name for name in _PANDAS_INDEX if name in names]


def clock_column(names: list[str]) -> str | None:
    """A time column, or else pandas' index, whose name may be empty."""
    return time_column(names) or next(iter(index_columns(names)), None)


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    with open_bytes(path, to_the_end=True) as stream, ExitStack() as stack:
        source: Any = path
        with path.open("rb") as file:
            if file.read(4) != b"PAR1":  # Parquet is read from its end, which a compressed stream cannot do
                source = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, source)
        try:
            yield stack.enter_context(
                pyarrow.parquet.ParquetFile(
                    source,
                    pre_buffer=False,
                    buffer_size=_PARQUET_BUFFER_BYTES,
                    page_checksum_verification=True,
                )
            )
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = str(error).partition("\n")[0]
            raise BadFile(path, f"is cut short or damaged ({cause}). {GET_AGAIN}") from error


def _parquet_batches(path: Path, wanted: Wanted) -> Iterator[TableBatch]:
    spelling, next_row = Spelling(), 1
    with open_parquet(path) as file:
        stored = file.schema_arrow.names
        check_width(path, stored)
        chosen = list(wanted(list(map(column_name, stored))))
        read = list(dict.fromkeys(name for name in stored if column_name(name) in chosen))
        for rows in file.iter_batches(_PARQUET_ROWS, columns=read, use_threads=False):
            rows.validate(full=True)
            columns = pick_columns(
                path, spelling, list(map(column_name, rows.schema.names)), rows.column, chosen
            )
            yield TableBatch(path, spelling, columns, next_row + np.arange(len(rows)))
            next_row += len(rows)
        if next_row - 1 != file.metadata.num_rows:
            raise BadFile(path, f"is damaged: it holds fewer rows than it declares. {GET_AGAIN}")
