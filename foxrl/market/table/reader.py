"""One file of books, with its trades, as records."""

import zlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foxrl.doubts import Doubt
from foxrl.market.events import MAX_LOTS
from foxrl.market.formats.facts import Facts, LotSize, Name, ReadAgain
from foxrl.market.formats.streams import BadFile
from foxrl.market.records import DAY_NS, END_OF_TIME_NS, NANO, Records, blank_records, utc
from foxrl.market.table.layout import VOLUMES, Layout
from foxrl.market.table.lots import DOWN, UP, Lots, too_many_lots
from foxrl.market.table.parsing import ParsedTable, Rows, chosen, joined
from foxrl.market.table.shapes import Books, LevelUpdates, QuoteUpdates, Snapshots
from foxrl.market.table.trade_tables import ALWAYS, Spans, TradeQueue, TradeTables
from foxrl.market.table.trades import QuoteRule, Trades, merged
from foxrl.market.table.volume import SnapshotVolume

_MOST_ROWS_A_TIME = 250_000
_MOST_TRADES_OF_ONE_SIDE = 500
_MOST_WHOLE_BY_CHANCE = 0.005  # of fine times; those of a grid are whole seconds more often


class Terms(NamedTuple):
    lot_size: float | None
    multiplier: float
    day_start: str


class TradeSource(NamedTuple):
    tables: TradeTables
    paths: Sequence[Path]
    shares: Spans | None  # None: all of their trades


class TableReader:
    """`lots` outlive it, so that a second reading starts with the steps that the first one found."""

    def __init__(
        self, path: Path, layout: Layout, terms: Terms, trades: TradeSource, lots: dict[str, Lots]
    ) -> None:
        self.path, self.layout, self.terms, self._trades, self._lots = path, layout, terms, trades, lots
        self.facts = Facts(has_ids=False, day_start=terms.day_start)
        self._streams: dict[str, _Stream] = {}

    def chunks(self) -> Iterator[Records]:
        table = ParsedTable(self.path, self.layout)
        for symbol, rows in table:
            if symbol not in self._streams:
                lots = self._lots.setdefault(symbol, Lots(self.terms.lot_size))
                self._streams[symbol] = _Stream(self, symbol, lots, self._queue(symbol))
            yield from self._streams[symbol].add(rows)
        for stream in self._streams.values():
            yield from stream.finish()
        if any(stream.is_stale for stream in self._streams.values()):
            raise ReadAgain
        for stream in self._streams.values():
            stream.describe(self.facts)
        if table.steps_back:
            self.facts.warnings.append(
                f"has {table.steps_back:,} small steps back in time. The rows keep their order, and the "
                "clock holds still."
            )
        if names := ", ".join(sorted(table.repeated_columns)):
            self.facts.warnings.append(
                f"has the column {names} more than once, with different values. The first is used."
            )

    def _queue(self, symbol: str) -> TradeQueue:
        tables, paths, shares = self._trades
        files = [tables.pieces(path) for path in paths]
        symbols = {name for file in files for name in file}
        if ("" in symbols and self._streams) or (not symbol and len(symbols) > 1):
            raise BadFile(
                self.path,
                f"cannot be matched with the trades of {paths[0]}: one has several symbols, and the other "
                "names none. Give loader.columns.symbol and loader.columns.trade_symbol.",
            )
        pieces = (
            piece
            for file in files
            for name, of_name in file.items()
            if name == symbol or not (name and symbol)
            for piece in of_name
        )
        return tables.queue(pieces, ALWAYS if shares is None else shares.get(symbol, ALWAYS))


class _Stream:
    """One instrument's rows on their way to records."""

    def __init__(self, reader: TableReader, symbol: str, lots: Lots, queue: TradeQueue) -> None:
        self._path, self._symbol, self._lots, self._queue = reader.path, symbol, lots, queue
        self._id, layout = zlib.crc32(symbol.encode()), reader.layout
        self._books: Books = (
            LevelUpdates(bool(layout.columns.is_snapshot))
            if layout.shape == "levels"
            else QuoteUpdates()
            if layout.shape == "quotes"
            else Snapshots()
        )
        self._volume, self._rule = SnapshotVolume(reader.path, lots, reader.terms.multiplier), QuoteRule()
        self._held: Rows | None = None
        self._used_step, self._most_lots = Fraction(0), 0
        self._clock_step_ns, self._first_ns, self._last_ns = NANO, END_OF_TIME_NS, 0
        self._is_coarsened = np.False_
        self._told_sides = np.zeros(3, np.int64)

    @property
    def is_stale(self) -> bool:
        """Whether a later size has shown that the records so far count in too large a lot."""
        return self._used_step not in (0, self._lots.step)

    def add(self, rows: Rows) -> Iterator[Records]:
        """The rows of the last time wait, since more of them may follow."""
        if not self._held and self._queue.in_whole_seconds:
            self._is_coarsened = np.mean(rows["ns"] % NANO == 0) < _MOST_WHOLE_BY_CHANCE
        if self._is_coarsened:  # or else a trade would show up to a second before it happened
            rows = rows | {"ns": rows["ns"] - rows["ns"] % NANO}
        rows = joined([self._held, rows]) if self._held else rows
        times_ns = rows["ns"]
        # A trade within the step of the books' clock may already show in the book of that step.
        while self._clock_step_ns > 1 and (times_ns % self._clock_step_ns).any():
            self._clock_step_ns //= 1000
        stop = int(np.searchsorted(times_ns, times_ns[-1]))
        self._held = chosen(rows, np.arange(stop, len(times_ns)))
        if len(times_ns) - stop > _MOST_ROWS_A_TIME:
            cause = f"has over {_MOST_ROWS_A_TIME:,} rows at {utc(times_ns[-1])}. Check loader.columns.time."
            raise BadFile(self._path, cause)
        if stop:
            yield from self._with_trades(chosen(rows, slice(stop)))

    def finish(self) -> Iterator[Records]:
        assert self._held
        yield from self._with_trades(self._held)
        yield from self._trades_before(END_OF_TIME_NS)
        yield from self._records(None, self._queue.until(END_OF_TIME_NS))

    def _with_trades(self, rows: Rows) -> Iterator[Records]:
        yield from self._trades_before(int(rows["ns"][0]))
        yield from self._records(rows, self._queue.until(int(rows["ns"][-1]) + self._clock_step_ns - 1))

    def _trades_before(self, time_ns: int) -> Iterator[Records]:
        """A piece at a time, since they may be of months that have no books."""
        while (end_ns := self._queue.next_end_ns) is not None and end_ns < time_ns:
            yield from self._records(None, self._queue.until(end_ns))

    def _records(self, rows: Rows | None, of_table: Rows | None) -> Iterator[Records]:
        sources = [of_table] if of_table else []
        if rows and "is_trade" in rows:
            own = {name: rows[name] for name in ("ns", "trade_price", "trade_size", "trade_side")}
            sources.append(chosen(own, rows["is_trade"]))
        # First, since they may make the step finer.
        for each in filter(None, (rows, *sources)):
            for name in each.keys() & {"trade_size", "volume", "total_volume"}:
                self._lots.of(np.nan_to_num(each[name]), DOWN)
        lots = self._lots.of(rows["size"] if rows else np.empty(0), UP)
        self._used_step = self._used_step or self._lots.step
        if self.is_stale:
            return
        books, parts = blank_records(0), list(map(self._trades_in, sources))
        if rows:
            books = self._books.of(rows, lots)
            if not rows.keys().isdisjoint(VOLUMES):
                parts = [self._volume.trades(rows, lots)]
        trades = Trades.joined(parts)
        records = merged(books, self._rule.sided(trades, books) if sources else trades)
        if len(records):
            records["instrument_id"] = self._id
            self._first_ns = min(self._first_ns, int(records["ts_recv"][0]))
            self._last_ns = int(records["ts_recv"][-1])
            self._most_lots = max(self._books.most_lots, int(trades.lots.max(initial=self._most_lots)))
            yield records

    def _trades_in(self, rows: Rows) -> Trades:
        self._told_sides += np.bincount(rows["trade_side"] + 1, minlength=3)
        times_ns = rows["ns"] - rows["ns"] % self._clock_step_ns
        return Trades(
            times_ns, rows["trade_price"], self._lots.about(rows["trade_size"], DOWN), rows["trade_side"]
        )

    def describe(self, facts: Facts) -> None:
        step = self._lots.step
        if self._most_lots >= MAX_LOTS:
            raise BadFile(self._path, too_many_lots(step))
        if self._symbol:
            days = self._first_ns // DAY_NS, self._last_ns // DAY_NS + 1
            facts.names.append(Name(self._id, self._symbol, days))
        facts.lot_sizes.append(LotSize(self._id, str(step), self._most_lots))
        facts.depth = min(facts.depth, self._books.depth)
        for note in self._books.notes():
            facts.doubts.append(note) if isinstance(note, Doubt) else facts.warnings.append(note)
        if self._is_coarsened:
            facts.warnings.append("has trades in whole seconds, so only the last book of each second counts.")
        if self._lots.is_rounding:
            facts.warnings.append(
                f"has sizes that are not whole lots of {float(step):g}. Those of quotes are rounded up, and "
                "those of trades down."
            )
        sells, _, buys = self._told_sides.tolist()
        if not min(sells, buys) and sells + buys > _MOST_TRADES_OF_ONE_SIDE:
            text = (
                f"has {sells + buys:,} trades, and all say {'buy' if buys else 'sell'}, so that is not the "
                "aggressor's side. Drop the column, and the quotes will tell the sides."
            )
            facts.doubts.append(Doubt("trade_sides", text))
