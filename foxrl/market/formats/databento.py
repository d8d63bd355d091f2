"""Which reader takes a file of Databento's, and which schema it holds."""

from pathlib import Path

from foxrl.market.formats.databento_table import DatabentoTable, schema_of_columns
from foxrl.market.formats.dbn import DbnFile
from foxrl.market.formats.schemas import Schema
from foxrl.market.formats.streams import format_of
from foxrl.market.formats.tables import column_names


def databento_reader(path: Path, schema: Schema) -> DbnFile | DatabentoTable:
    return DbnFile(path, schema) if format_of(path) == "dbn" else DatabentoTable(path, schema)


def book_schema_of(path: Path) -> Schema | None:
    return (
        DbnFile(path, None).book_schema()
        if format_of(path) == "dbn"
        else schema_of_columns(column_names(path))
    )
