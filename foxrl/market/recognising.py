"""Which built-in loader reads a path, for the commands that take one without being told."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from foxrl.errors import FoxrlError
from foxrl.market.dataset.folder import find_files
from foxrl.market.formats.databento_table import schema_of_columns
from foxrl.market.formats.dbn import DbnFile
from foxrl.market.formats.lobster import FileName
from foxrl.market.formats.streams import format_of
from foxrl.market.formats.tables import column_names
from foxrl.market.formats.tardis import FIRST_COLUMNS
from foxrl.market.fxcache import is_fxcache

_MOST_LOOKED_AT = 8
_OF_DATABENTO = {"rtype", "publisher_id"}


def loader_for(path: Path) -> str:
    """That of most of the largest files. A file that none can read is left for its loader to explain."""
    sizes = {file: file.stat().st_size for file in find_files(path, "market data") if file.exists()}
    votes = Counter[str]()
    for file in sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_LOOKED_AT]:
        with suppress(FoxrlError):
            if loader := _loader_of(file):
                votes[loader] += sizes[file]
    has_tables = votes.pop("table", 0)  # any other table may lie beside a vendor's files
    if votes:
        return votes.most_common(1)[0][0]
    return "fxcache" if is_fxcache(path) else "table" if has_tables else "mbp10"


def _loader_of(path: Path) -> str | None:
    if FileName.of(path):
        return "lobster"
    if format_of(path) == "dbn":
        schema = DbnFile(path, None).book_schema()
        return schema.loader if schema else None
    names = column_names(path)
    if schema := schema_of_columns(names):
        return schema.loader
    if set(names) >= set(FIRST_COLUMNS):
        return "tardis"
    return "table" if _OF_DATABENTO.isdisjoint(names) else None
