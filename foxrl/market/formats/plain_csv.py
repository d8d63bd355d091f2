"""A quick way through CSV that a program wrote. core/plain_csv.h says what counts as plain."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from foxrl.market.core.library import DECLARED, call
from foxrl.market.formats.batch import Spelling, TableBatch, Wanted, column_name
from foxrl.market.formats.csv_file import csv_batches
from foxrl.market.formats.streams import MAX_LINE_CHARS, open_bytes
from foxrl.native.library import address

BLOCK_BYTES = 1 << 22
_COLUMN, _SPARE = DECLARED.struct("PlainColumn"), bytes(DECLARED.constant("SPARE_BYTES"))
_UNREAD, _WHOLE, _DECIMAL, _WORD = map(
    DECLARED.enum("CellKind").index, ("UNREAD", "WHOLE", "DECIMAL", "WORD")
)


def plain_batches(
    path: Path, wanted: Wanted, clock: str, words: Collection[str | None]
) -> Iterator[TableBatch]:
    """The `clock` is a count, and other columns than the `words` are decimals.

    From the first block that is not plain, `csv_batches` reads the rows, or says what is wrong with them.
    """
    spelling, next_row = Spelling(decimal="."), 2
    with open_bytes(path, to_the_end=True) as stream:
        header = stream.readline(MAX_LINE_CHARS).decode(errors="replace").split(",")
        names = list(map(column_name, header))
        if names[0].isidentifier() and clock in names and len(set(names)) == len(names):
            kinds = dict.fromkeys(names, _UNREAD)
            kinds |= {name: _WORD if name in words else _DECIMAL for name in wanted(names)} | {clock: _WHOLE}
            while block := stream.read(BLOCK_BYTES):
                end = stream.readline(MAX_LINE_CHARS)
                if (columns := _columns(block, end, kinds)) is None:
                    break
                rows = len(columns[clock])
                yield TableBatch(path, spelling, columns, np.arange(next_row, next_row + rows))
                next_row += rows
            else:
                return
    for batch in csv_batches(path, wanted):
        if len(rest := batch.only(batch.row_numbers >= next_row)):
            yield rest


def _columns(block: bytes, end: bytes, kinds: dict[str, int]) -> dict[str, Any] | None:
    if len(end) == MAX_LINE_CHARS:
        return None
    end += b"\n" * (not (end or block).endswith(b"\n"))
    text, columns = b"".join([block, end, _SPARE]), np.zeros(len(kinds), _COLUMN)
    # A row has a byte for each column at least. Memory that no row reaches is never touched.
    cells = {name: np.empty(len(text) // len(kinds) + 1, np.int64) for name, kind in kinds.items() if kind}
    columns["kind"] = list(kinds.values())
    columns["cells"] = [address(cells[name]) if name in cells else 0 for name in kinds]
    rows = call("read_plain_csv", np.frombuffer(text, np.uint8), len(text) - len(_SPARE), columns, len(kinds))
    if rows < 0:
        return None
    return {
        name: _array(cells[name][:rows], column, text)
        for name, column in zip(kinds, columns, strict=True)
        if name in cells
    }


def _array(cells: Any, column: Any, text: bytes) -> Any:
    if column["kind"] != _WORD:
        return pa.array(cells.view(np.float64) if column["kind"] == _DECIMAL else cells)
    places = column["words"][: column["word_count"]].tolist()
    words = [text[first : first + length].decode(errors="replace") for first, length in places]
    return pa.DictionaryArray.from_arrays(cells, words, safe=False)
