"""What the loaders of plain tables share."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

from pydantic import Field

from foxrl.config.validate import Text
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.market.cache import CannotCache, Damaged, Drafts
from foxrl.market.dataset.choice import Turn
from foxrl.market.dataset.file_loader import Contract, FileLoader, Files
from foxrl.market.dataset.folder import SUFFIXES
from foxrl.market.dataset.shards import Decoder, File
from foxrl.market.events import PackedBooks
from foxrl.market.packing import Packer
from foxrl.market.records import NANO, Records
from foxrl.market.rows import Market
from foxrl.market.table.layout import Layout
from foxrl.market.table.lots import Lots
from foxrl.market.table.parsing import ParsedTable
from foxrl.market.table.reader import TableReader, Terms, TradeSource
from foxrl.market.table.trade_tables import Spans, TradeTables, shares_of

log = logging.getLogger(__name__)

_Amount = Annotated[float, Field(ge=1e-12, le=1e12)]


class Tables(NamedTuple):
    books: list[Path]
    trades: list[Path]


class _OrderedPacker(Packer):
    def _in_order(self, chunks: Iterable[Records]) -> Iterable[Records]:
        """The reader has put each time's trades first."""
        return chunks


@dataclass(frozen=True)
class TableLoader(FileLoader):
    """A plugin gives it `tables` and `layout`. conf/loader/table.yaml explains the fields."""

    lot_size: _Amount | None = field(default=None, kw_only=True)
    multiplier: _Amount = field(default=1, kw_only=True)
    currency: Text | None = field(default=None, kw_only=True)

    suffixes = tuple(suffix for suffix in SUFFIXES if suffix not in (".dbn", ".dbz"))
    day_start = "00:00 UTC"
    packer: ClassVar[type[Packer]] = _OrderedPacker

    def tables(self) -> Tables:
        raise NotImplementedError

    def layout(self, path: Path, of_trades: bool) -> Layout:
        raise NotImplementedError

    def spans(self, path: Path) -> Spans:
        """Of a file of books. Where there are several, this says which trades go with which."""
        return ParsedTable(path, self.layout(path, False)).spans()

    @property
    def terms(self) -> Terms:
        return Terms(self.lot_size, float(self.multiplier), self.day_start)

    def read(self) -> Files:
        books, trades = self.tables()
        tables = TradeTables(lambda path: self.layout(path, True))
        lots: dict[Path, dict[str, Lots]] = {path: {} for path in books}
        with self._cache.drafts() as drafts:
            sources = self._trade_sources(books, trades, tables, drafts)

            def reader(path: Path) -> TableReader:
                return TableReader(path, self.layout(path, False), self.terms, sources[path], lots[path])

            def context(path: Path) -> tuple[object, Sequence[Path]]:
                _, paths, shares = sources[path]
                layouts = [self.layout(path, False), *(self.layout(each, True) for each in paths)]
                return [list(map(repr, layouts)), shares], paths

            identity = "table", self.version, self.terms
            files = self.decoded(books, Decoder(identity, reader, context, self.packer))
            with suppress(CannotCache):
                for draft in drafts:
                    draft.publish()
        for book in files.books:
            book.symbol = book.symbol or self.symbol or user_path(self.path).resolve().name.partition(".")[0]
        return files

    def market(self, files: Files) -> Market:
        market = super().market(files)
        assert isinstance(market.books, PackedBooks)
        if not any(part.stats.trades for part in market.books.slices):
            log.warning(
                "%s has no trades%s, so a resting order fills only when the far quote reaches it.",
                market.feed.name,
                " of its symbol and times in their table" * bool(self.tables().trades),
            )
        return market

    def contract(self, turns: Sequence[Turn]) -> Contract:
        contract = super().contract(turns)
        a_point = turns[0].book.lot_size * self.multiplier
        tick_value = self.tick_value or (contract.tick_nano and a_point * contract.tick_nano / NANO)
        return contract._replace(tick_value=tick_value, currency=self.currency)

    def _trade_sources(
        self, books: list[Path], trades: list[Path], tables: TradeTables, drafts: Drafts
    ) -> dict[Path, TradeSource]:
        files = {path: File.of(path, self._cache, drafts) for path in trades}
        # Copies count once.
        trades = list({(file.sha256, self.layout(path, True)): path for path, file in files.items()}.values())
        if len(books) == 1 or not trades:
            return dict.fromkeys(books, TradeSource(tables, trades, None))

        def spans(file: File, of_trades: bool) -> Spans:
            key = ["spans", self.version, file.sha256, repr(self.layout(file.path, of_trades))]
            memo = self._cache.path("survey", key)
            with suppress(Damaged):
                return {name: (*span,) for name, span in self._cache.entry(memo).footer["spans"].items()}
            found = tables.spans(file.path) if of_trades else self.spans(file.path)
            drafts.new(memo).finish(spans=found)
            return found

        of_trades, of_books = {path: spans(files[path], True) for path in trades}, {}
        for path in books:
            with suppress(FoxrlError):  # a bad file is refused or skipped when it is read
                of_books[path] = spans(File.of(path, self._cache, drafts), False)
        symbols = {symbol for each in of_books.values() for symbol in each}
        if len(symbols) > 1 and (unnamed := [path for path in trades if "" in of_trades[path]]):
            raise FoxrlError(
                f"{unnamed[0]} names no symbols, and the books have several. "
                "Give loader.columns.trade_symbol."
            )
        shares = shares_of(of_books)
        return {
            path: TradeSource(
                tables,
                [each for each in trades if _meet(of_trades[each], shares.get(path, {}))],
                shares.get(path, {}),
            )
            for path in books
        }


def _meet(trades: Spans, shares: Spans) -> bool:
    return any(
        first_ns <= share[1] and share[0] <= last_ns
        for name, (first_ns, last_ns) in trades.items()
        for share in (
            [shares[name]] if name in shares else () if name and "" not in shares else shares.values()
        )
    )
