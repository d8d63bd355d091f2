import logging
from pathlib import Path
from typing import Any

from foxrl.market.dataset.file_loader import FileLoader
from foxrl.market.formats.facts import FileReader
from foxrl.market.formats.lobster import FileName, LobsterDay, other_half

log = logging.getLogger(__name__)


class Lobster(FileLoader):
    """LOBSTER's message files, with or without their book files, from a file or a folder tree."""

    holds = "LOBSTER"

    def reader(self, path: Path) -> FileReader:
        return LobsterDay(path)

    def needed(self, paths: list[Path]) -> list[Path]:
        """A book file stands for its messages. Names tell the days, so other days are never opened."""
        first, last = str(self.first_day or ""), str(self.last_day or "9")
        names = {path: name for path in paths if (name := FileName.of(path))}
        for path in paths if names else ():
            if path not in names:
                log.warning(
                    "Passed over %s, whose name does not give a ticker and a day as LOBSTER's do.", path
                )
        return [
            (name.kind == "orderbook" and other_half(path)) or path
            for path, name in names.items()
            if first <= name.day <= last
        ]

    def context(self, path: Path) -> tuple[Any, Path | None]:
        return FileName.of(path), other_half(path)
