import logging
import os
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from foxrl.errors import FoxrlError
from foxrl.market.records import NANO
from foxrl.market.survey import Book, find_files, sha256, survey
from foxrl.slots import Feed

log = logging.getLogger(__name__)

_PEAK_BYTES_A_RECORD = 450
_MOST_LISTED = 20


class Mbp10:
    """Databento MBP-10, from a .dbn or .dbn.zst file or a folder tree of them."""

    def __init__(
        self,
        path: Annotated[str, Field(min_length=1)],
        symbol: str | None,
        publisher_id: NonNegativeInt | None,
        tick: Annotated[float, Field(ge=1e-9, le=1e9)] | None,
        tick_value: PositiveFloat | None,
        snapshot_interval: PositiveInt,
        max_gap_s: Annotated[float, Field(gt=0, le=1e9)],
    ) -> None:
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on "~nobody")
        self.symbol = symbol
        self.publisher_id = publisher_id
        self.tick = tick
        self.tick_value = tick_value
        self.snapshot_interval = snapshot_interval
        self.max_gap_s = max_gap_s

    def open(self) -> Feed:
        book = self._choose(survey(find_files(self.path)))
        _refuse_if_too_large(book)
        # A book without quotes has no tick; it is refused later, for having nothing to trade.
        tick_nano = round(self.tick * NANO) if self.tick else book.tick_nano or NANO
        log.info("Book: %s, tick %g", book, tick_nano / NANO)
        return Feed(
            name=book.symbol,
            chunks=book.chunks(),
            tick_nano=tick_nano,
            snapshot_interval=self.snapshot_interval,
            max_gap_s=self.max_gap_s,
            tick_value=self.tick_value,
            sources={str(path): sha256(path) for path in book.spans},
        )

    def _choose(self, books: list[Book]) -> Book:
        matches = [
            book
            for book in books
            if self.symbol in (None, book.symbol, *map(str, book.instrument_ids))
            and self.publisher_id in (None, book.publisher_id)
        ]
        if len({book.symbol for book in matches}) != 1:
            cause = "holds several books" if matches else "has no book of that symbol and publisher"
            listed = "".join(f"\n  {book}" for book in books[:_MOST_LISTED])
            more = f"\n  and {len(books) - _MOST_LISTED} more" if len(books) > _MOST_LISTED else ""
            raise FoxrlError(f"{self.path} {cause}. Choose one with loader.symbol=...:{listed}{more}")
        if len(matches) > 1:
            log.info("Taking the busiest of %d publishers; loader.publisher_id picks another", len(matches))
        return matches[0]


def _refuse_if_too_large(book: Book) -> None:
    if not hasattr(os, "sysconf"):
        return
    most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _PEAK_BYTES_A_RECORD
    if book.records > most:
        raise FoxrlError(f"{book} is more than the {most:,} records that fit in memory. Choose fewer files.")
