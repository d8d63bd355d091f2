"""What the loaders of Databento's schemas share."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from foxrl.config.durations import duration_ns, duration_text
from foxrl.errors import FoxrlError
from foxrl.market.dataset.catalog import catalog
from foxrl.market.dataset.file_loader import FileLoader, Files
from foxrl.market.formats.databento_table import DatabentoTable
from foxrl.market.formats.dbn import DbnFile
from foxrl.market.formats.facts import FileReader
from foxrl.market.formats.schemas import Schema
from foxrl.market.formats.streams import format_of
from foxrl.market.records import DAY_NS

log = logging.getLogger(__name__)

_DAYS_FOR_VOLUME = 7  # before the first day, to see which contract leads


class DatabentoLoader(FileLoader):
    schema: ClassVar[Schema]

    def reader(self, path: Path) -> FileReader:
        return (DbnFile if format_of(path) == "dbn" else DatabentoTable)(path, self.schema)

    def context(self, path: Path) -> tuple[None, None]:
        return None, None

    def read(self) -> Files:
        """Of several schemas, only the fullest is kept, since a run's rows must all show the same things."""
        folder, _ = files = super().read()
        held = {
            shard: shard.facts.schema or self.schema.name for shard in folder.shards if any(shard.slices())
        }
        fullest = next(schema for schema in self.schema.family if schema.name in held.values())
        others = {shard.source.path: name for shard, name in held.items() if name != fullest.name}
        self._check_interval(fullest)
        if not others:
            return files
        for path, name in others.items():
            log.warning("Passed over %s, which holds %s beside %s.", path, name.upper(), fullest.title)
        folder.shards = [shard for shard in folder.shards if shard.source.path not in others]
        folder.sources = [source for source in folder.sources if source.path not in others]
        return Files(folder, catalog(folder))

    def _check_interval(self, schema: Schema) -> None:
        interval = self.snapshot_interval
        if schema.interval_ns and isinstance(interval, str) and duration_ns(interval) % schema.interval_ns:
            raise FoxrlError(
                f"loader.snapshot_interval={interval} decides between the samples of {schema.title}, where "
                f"an order would meet a stale quote. Give a multiple of {duration_text(schema.interval_ns)}."
            )

    def needed(self, paths: list[Path]) -> list[Path]:
        return [path for path in paths if not self._is_of_other_days(path)]

    def _is_of_other_days(self, path: Path) -> bool:
        """By its header, so that a week can be taken from a year without decoding the year."""
        if self.first_day or self.last_day:
            names = [schema.name for schema in self.schema.family]
            with suppress(FoxrlError):
                if format_of(path) == "dbn" and (file := DbnFile(path, None)).schema in names:
                    from_ns, before_ns = self.sessions.dates
                    start, end = file.metadata.start, file.metadata.end or before_ns
                    return bool(start >= before_ns or start < end < from_ns - _DAYS_FOR_VOLUME * DAY_NS)
        return False
