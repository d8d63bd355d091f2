"""Which built-in loader reads a path, for the commands that take one without being told."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from foxrl.errors import FoxrlError
from foxrl.market.dataset.folder import find_files
from foxrl.market.formats.databento import book_schema_of
from foxrl.market.formats.lobster import FileName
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
            elif schema := book_schema_of(file):
                votes[schema.loader] += sizes[file]
    return votes.most_common(1)[0][0] if votes else "fxcache" if is_fxcache(path) else "mbp10"
