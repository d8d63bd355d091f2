"""Which built-in loader reads a path, for the commands that take one without being told."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from foxrl.errors import FoxrlError
from foxrl.market.dataset.folder import find_files
from foxrl.market.formats.databento_table import schema_of_columns
from foxrl.market.formats.dbn import DbnFile
from foxrl.market.formats.lobster import FileName
from foxrl.market.formats.schemas import Schema
from foxrl.market.formats.streams import format_of
from foxrl.market.formats.tables import column_names
from foxrl.market.fxcache import is_fxcache

_MOST_LOOKED_AT = 8


def loader_for(path: Path) -> str:
    """That of most of the largest files. A file that none can read is left for its loader to explain."""
    sizes = {file: file.stat().st_size for file in find_files(path, "market data") if file.exists()}
    votes = Counter[str]()
    for file in sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_LOOKED_AT]:
        with suppress(FoxrlError):
            if FileName.of(file):
                votes["lobster"] += sizes[file]
            elif schema := _book_schema(file):
                votes[schema.loader] += sizes[file]
    return votes.most_common(1)[0][0] if votes else "fxcache" if is_fxcache(path) else "mbp10"


def _book_schema(path: Path) -> Schema | None:
    is_dbn = format_of(path) == "dbn"
    return DbnFile(path, None).book_schema() if is_dbn else schema_of_columns(column_names(path))
