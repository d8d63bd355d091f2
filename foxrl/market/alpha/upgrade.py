"""An alpha cache has a value for each row, and release 0.1.0 made other rows of some MBP-10 files."""

import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.calendars import Calendar
from foxrl.market.dataset.databento_loader import DatabentoLoader
from foxrl.market.dataset.file_loader import Files
from foxrl.market.dataset.periods import unhalted
from foxrl.market.formats.schemas import TEN_LEVELS
from foxrl.market.packing import Packer
from foxrl.market.records import Records
from foxrl.market.rows import Market, Signals
from foxrl.messages import quietly


class _EarlierPacker(Packer):
    """It took the records as they came, repeats too, and any trade's book for a finished one."""

    def _in_order(self, chunks: Iterable[Records]) -> Iterable[Records]:
        return chunks

    def _repeat(self, records: Records, times: NDArray[Any], steps_back: NDArray[Any]) -> NDArray[np.bool_]:
        return np.zeros(len(steps_back), bool)

    def _shows_book_before_fill(self, publisher_id: int) -> bool:
        return False


class EarlierLoader(DatabentoLoader):
    """Any publisher's halt counted, for the rest of CME's day."""

    schema, holds, packer = TEN_LEVELS, "MBP-10", _EarlierPacker

    def read(self) -> Files:
        files = super().read()
        statuses = {status for shard in files.folder.shards for status in shard.facts.statuses}
        for book in files.books:
            of_book = (status for status in statuses if status.instrument_id == book.instrument_id)
            in_order = sorted(of_book, key=lambda status: (status.ns, status))
            book.unhalted, book.halts_ns = unhalted(in_order, Calendar.of(), longest_ns=0), []
        return files


def earlier_market(market: Market) -> Market | None:
    """Of the same files and settings."""
    if not (isinstance(loader := market.loader, DatabentoLoader) and loader.schema is TEN_LEVELS):
        return None
    return quietly(EarlierLoader(**{each.name: getattr(loader, each.name) for each in fields(loader)}).open)


def moved(signals: Signals, earlier: Market, market: Market) -> Signals:
    """Several rows can share a time, so only a value from before a row's time is surely known."""
    assert signals.alpha_logit is not None
    known = np.searchsorted(earlier.row_ns, market.row_ns) - 1
    label_horizon = math.ceil(signals.label_horizon * len(market) / len(earlier))
    first_row = int(np.searchsorted(known, signals.first_row))
    return Signals(np.where(known < 0, 0, signals.alpha_logit[known]), {}, first_row, label_horizon)
