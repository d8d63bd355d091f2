import logging
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from foxrl.config.validate import Text
from foxrl.errors import FoxrlError, suggest
from foxrl.files import user_path
from foxrl.market.crypto import is_inverse, is_perpetual
from foxrl.market.dataset.file_loader import Files
from foxrl.market.dataset.folder import find_files
from foxrl.market.dataset.table_loader import TableLoader, Tables
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tardis import BOOK_TYPES, LEVEL_UPDATES, TRADES, TardisFile, tardis_file
from foxrl.market.records import DAY_NS
from foxrl.market.rows import Market
from foxrl.market.table.layout import Columns, Layout
from foxrl.market.table.trade_tables import Spans

log = logging.getLogger(__name__)

_Found = dict[Path, TardisFile]
_ANY = Columns(time="local_timestamp", size="amount")
_SNAPSHOTS = _ANY._replace(
    bid_price="bids[0].price", bid_size="bids[0].amount", ask_price="asks[0].price", ask_size="asks[0].amount"
)
_QUOTES = _ANY._replace(
    bid_price="bid_price", bid_size="bid_amount", ask_price="ask_price", ask_size="ask_amount"
)


@dataclass(frozen=True, kw_only=True)
class Tardis(TableLoader):
    """Tardis's CSV files of books and trades, as they are downloaded."""

    exchange: Text | None = None
    book: (
        Literal["incremental_book_L2", "book_snapshot_25", "book_snapshot_5", "book_ticker", "quotes"] | None
    ) = None

    holds, suffixes = "Tardis", (".csv",)

    def tables(self) -> Tables:
        files, bad = self._files
        trades = [path for path, file in files.items() if file.data_type == TRADES]
        return Tables([*(path for path in files if path not in trades), *bad], trades)

    def layout(self, path: Path, of_trades: bool) -> Layout:
        file = self._files[0].get(path) or tardis_file(path)  # a bad one is refused here
        assert file
        layout = partial(
            Layout, symbol=file.symbol if file.has_one_symbol else None, has_trade_table=True, is_plain=True
        )
        if of_trades:
            return layout("trades", _ANY)
        if file.data_type == LEVEL_UPDATES:
            return layout("levels", _ANY._replace(is_snapshot="is_snapshot"))
        return layout("snapshots", _SNAPSHOTS if "snapshot" in str(file.data_type) else _QUOTES)

    def spans(self, path: Path) -> Spans:
        file = self._files[0].get(path)
        if file and file.has_one_symbol and file.has_one_day:
            return {file.symbol: (file.first_ns, file.last_ns)}
        return super().spans(path)

    def market(self, files: Files) -> Market:
        market = super().market(files)
        exchange, symbol = next(iter(self._files[0].values())).exchange, market.feed.name
        if is_inverse(exchange, symbol):  # one of a group's file
            raise _inverse(exchange, symbol)
        if is_perpetual(exchange, symbol):
            log.warning("%s is a perpetual, and foxrl charges no funding on a position in it.", symbol)
        return market

    @cached_property
    def _files(self) -> tuple[_Found, list[Path]]:
        """Those to read, and those that are to be refused or skipped as bad."""
        found, bad = {}, []
        for path in find_files(user_path(self.path), self.holds, self.suffixes):
            try:
                if file := tardis_file(path):
                    found[path] = file
                else:
                    log.warning("Passed over %s, which has no rows under Tardis's columns.", path)
            except BadFile:
                bad.append(path)
        if bad and not found:
            return {}, bad
        return self._of_one_type(self._of_the_days(self._linear(self._of_one_market(found)))), bad

    def _of_one_market(self, files: _Found) -> _Found:
        if self.exchange and self.exchange not in (held := {file.exchange for file in files.values()}):
            raise FoxrlError(f"{self.path} has no files of {self.exchange}. {suggest(self.exchange, held)}")
        files = {path: file for path, file in files.items() if self.exchange in (None, file.exchange)}
        kept = {
            path: file
            for path, file in files.items()
            if not (self.symbol and file.has_one_symbol) or file.symbol.upper() == self.symbol.upper()
        }
        if files and not kept:
            held = {file.symbol for file in files.values()}
            raise FoxrlError(f"{self.path} has no files of {self.symbol}. {suggest(str(self.symbol), held)}")
        return kept

    def _linear(self, files: _Found) -> _Found:
        inverse = {
            path: (file.exchange, file.symbol)
            for path, file in files.items()
            if file.has_one_symbol and is_inverse(file.exchange, file.symbol)
        }
        if inverse and len(inverse) == len(files):
            raise _inverse(*next(iter(inverse.values())))
        for exchange, symbol in sorted(set(inverse.values())):
            log.warning("Passed over %s of %s, which is an inverse contract.", symbol, exchange)
        files = {path: file for path, file in files.items() if path not in inverse}
        if len(exchanges := sorted({file.exchange for file in files.values()})) > 1:
            raise FoxrlError(
                f"{self.path} has files of {' and '.join(exchanges)}. Choose one, as in "
                f"loader.exchange={exchanges[0]}"
            )
        return files

    def _of_the_days(self, files: _Found) -> _Found:
        """If there are none, the others are read, so that the refusal can say which days they hold."""
        from_ns, before_ns = self.sessions_on(self.day_start, None)[1].dates
        kept = {
            path: file
            for path, file in files.items()
            if from_ns <= file.last_ns and file.first_ns < before_ns
        }
        return kept if any(file.data_type in BOOK_TYPES for file in kept.values()) else files

    def _of_one_type(self, files: _Found) -> _Found:
        """That which has the most days with trades, and then the fullest."""

        def days_of(data_type: str) -> set[tuple[str, int]]:
            return {
                (file.symbol, file.first_ns // DAY_NS)
                for file in files.values()
                if file.data_type == data_type
            }

        held = list(filter(days_of, BOOK_TYPES))
        if not held or self.book not in (None, *held):
            raise FoxrlError(
                f"{self.path} has no {self.book or 'books'} of Tardis's. Give a folder with its trades "
                f"and its {self.book or ' or '.join(BOOK_TYPES)}."
            )
        best = max(held, key=lambda data_type: len(days_of(data_type) & days_of(TRADES)))
        chosen = self.book or best
        if len(held) > 1 and not self.book:
            others = " or ".join(other for other in held if other != chosen)
            log.info("Books come from %s. loader.book can choose %s instead.", chosen, others)
        if lacking := len(days_of(chosen) - days_of(TRADES)):
            log.warning(
                "%d of the files of %s have no file of trades beside them. There, a resting order fills only "
                "when the far quote reaches it.",
                *(lacking, chosen),
            )
        return {path: file for path, file in files.items() if file.data_type in (chosen, TRADES)}


def _inverse(exchange: str, symbol: str) -> FoxrlError:
    return FoxrlError(
        f"{symbol} of {exchange} is an inverse contract: its size is in dollars and its profit in coins, "
        "which foxrl cannot account for. Choose a linear one, such as BTCUSDT of binance-futures."
    )
