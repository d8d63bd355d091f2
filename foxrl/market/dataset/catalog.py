"""The books that some files hold, with their names and what is known of their contracts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from foxrl.contracts.data import FUTURES_DAY
from foxrl.market.blocks import BlockSlice, count_records
from foxrl.market.calendars import Calendar
from foxrl.market.dataset.folder import Folder
from foxrl.market.dataset.lot_sizes import factors, lot_sizes, scaled
from foxrl.market.dataset.overlap import RecordRun, join
from foxrl.market.dataset.periods import unhalted
from foxrl.market.dataset.shards import Shard
from foxrl.market.exchanges import Period
from foxrl.market.formats.facts import Definition, Name, OrderCounts
from foxrl.market.records import DAY_NS, DEPTH, END_OF_TIME_NS
from foxrl.market.venues import venue_of

_CONTRACT = r"([A-Z0-9]+?)[FGHJKMNQUVXZ]\d{1,2}"
_OUTRIGHT = re.compile(_CONTRACT)
_SPREAD = re.compile(rf"{_CONTRACT}-.+|([A-Z0-9]+):.+")
_DAYS_IN_FORCE = 7  # CME sends its definitions once a week


def product_of(symbol: str) -> str:
    """ES, of ESH4. Any other symbol is its own."""
    return contract[1] if (contract := _OUTRIGHT.fullmatch(symbol)) else symbol


@dataclass
class Book:
    """One instrument from one publisher, under one name. Repeated records are already left out."""

    symbol: str | None
    publisher_id: int
    instrument_id: int
    has_ids: bool = True
    slices: list[BlockSlice] = field(default_factory=list)
    repeated_records: int = 0
    paths: list[Path] = field(default_factory=list)
    unhalted: Sequence[Period] = ((0, END_OF_TIME_NS),)
    halts_ns: Sequence[int] = ()
    definitions: list[Definition] = field(default_factory=list)
    day_start: str = FUTURES_DAY
    calendar: str | None = None
    depth: int = DEPTH
    orders: list[OrderCounts] = field(default_factory=list)  # for each file, if it has order ids
    parent: str | None = None  # such as ES.FUT
    is_spread: bool = False
    lot_size: float = 1

    @property
    def name(self) -> str:
        return self.symbol or str(self.instrument_id)

    @property
    def records(self) -> int:
        return count_records(self.slices)

    def definitions_for(self, slices: Iterable[BlockSlice]) -> list[Definition]:
        """Ids and names are reused, so each day in turn takes the one in force, or else the nearest."""

        def on(day: int) -> Definition:
            return min(
                reversed(self.definitions),
                key=lambda other: (not 0 <= day - other.day <= _DAYS_IN_FORCE, abs(day - other.day)),
            )

        days = sorted({block_slice.stats.first_ns // DAY_NS for block_slice in slices})
        return list(map(on, days)) if self.definitions else []


def catalog(folder: Folder) -> list[Book]:
    """The busiest first."""
    shards = folder.shards
    definitions = [definition for shard in shards for definition in shard.facts.definitions]
    anywhere = _Names(
        [name for shard in shards for name in shard.facts.names]
        or [Name(each.instrument_id, each.symbol, (each.day, each.day + 1)) for each in definitions]
    )
    side_names = cache(lambda path: _Names(folder.jobs[path].names))
    books: dict[tuple[str | None, int, int], Book] = {}
    record_runs: dict[tuple[str | None, int, int], dict[tuple[Shard, int], RecordRun]] = defaultdict(dict)
    steps = lot_sizes(shards)
    for shard in shards:
        path, factor_of = shard.source.path, factors(shard, steps)
        sources = (_Names(shard.facts.names), side_names(path.parent), anywhere)
        parents = shard.facts.parents or folder.jobs[path.parent].parents
        for publisher_id, record_run, stored in shard.slices():
            block_slice = scaled(stored, factor_of.get(stored.instrument_id, 1))
            day = block_slice.stats.first_ns // DAY_NS
            symbols = next(
                filter(None, (names.of(block_slice.instrument_id, day) for names in sources)), [None]
            )
            for symbol in symbols:
                key = (symbol, publisher_id, block_slice.instrument_id)
                if key not in books:
                    requested = parents[0] if len(parents) == 1 and parents[0].endswith(".FUT") else None
                    day_start = shard.facts.day_start or venue_of(publisher_id).day_start
                    books[key] = Book(*key, shard.facts.has_ids, parent=requested, day_start=day_start)
                record_runs[key].setdefault((shard, record_run), RecordRun(path, [])).slices.append(
                    block_slice
                )

    statuses = sorted(
        {status for shard in shards for status in shard.facts.statuses}, key=lambda s: (s.ns, s)
    )
    for key, book in books.items():
        runs_of_book = record_runs[key].values()
        book.slices = join(book.name, runs_of_book, not book.symbol and book.instrument_id in steps)
        book.repeated_records = (
            sum(count_records(record_run.slices) for record_run in runs_of_book) - book.records
        )
        book.paths = list(dict.fromkeys(record_run.path for record_run in runs_of_book))
        own = [shard.facts for shard in dict.fromkeys(shard for shard, _ in record_runs[key])]
        book.lot_size = float(steps[book.instrument_id]) if book.instrument_id in steps else 1
        book.depth = min(facts.depth for facts in own)
        book.orders = [counts for facts in own for counts in facts.orders if counts[:2] == key[1:]]
        ours = [
            status
            for status in statuses
            if status.instrument_id == book.instrument_id and status.is_of(book.publisher_id)
        ]
        book.unhalted = unhalted(ours, Calendar.of(book.day_start))
        book.halts_ns = [each.ns for each in ours if each.is_halt and not each.is_trading]
        _describe(book, definitions)
        product = (book.parent or book.symbol or "").partition(".")[0]
        book.calendar = own[0].calendar or venue_of(book.publisher_id, product).calendar
    _find_unnamed_spreads(list(books.values()))
    return sorted(books.values(), key=lambda book: (-book.records, book.name, book.publisher_id))


class _Names:
    def __init__(self, names: Iterable[Name]) -> None:
        self._by_id: dict[int, list[Name]] = defaultdict(list)
        for name in names:
            self._by_id[name.instrument_id].append(name)

    def of(self, instrument_id: int, day: int) -> Sequence[str | None]:
        names = self._by_id.get(instrument_id, [])
        on_the_day = {name.symbol for name in names if name.days[0] <= day < name.days[1]}
        if on_the_day or not names:
            return sorted(on_the_day)
        # A record can fall just outside its header's dates, and a live name holds until the next.
        return [max(names, key=lambda name: (name.days[0] <= day, -abs(name.days[1] - day))).symbol]


def _describe(book: Book, definitions: Sequence[Definition]) -> None:
    symbol = book.symbol or ""
    outright, spread = _OUTRIGHT.fullmatch(symbol), _SPREAD.fullmatch(symbol)
    # Ids and contract names are both reused, so an id counts only where the name does not contradict it.
    matching = [
        definition
        for definition in definitions
        if definition.symbol == symbol
        or (definition.instrument_id == book.instrument_id and not (outright or spread))
    ]
    book.definitions = matching
    definition = next(iter(book.definitions_for(book.slices[-1:])), None)
    root = outright[1] if outright else (spread[1] or spread[2]) if spread else None
    by_name = symbol if symbol.endswith(".FUT") else root and f"{root}.FUT"
    book.parent = book.parent or (definition and definition.parent) or by_name
    book.is_spread = definition.is_spread if definition else bool(book.parent and re.search("[-:]", symbol))
    if not definition and book.parent and not book.is_spread:
        # The outrights of a product share their tick and value.
        book.definitions = [
            other for other in definitions if other.parent == book.parent and not other.is_spread
        ]


def _find_unnamed_spreads(books: list[Book]) -> None:
    """Without a name or a definition, only its price gives a spread away."""
    highest: dict[str | None, int] = defaultdict(int)
    prices = [max(block_slice.stats.price for block_slice in book.slices) for book in books]
    for book, price in zip(books, prices, strict=True):
        highest[book.parent] = max(highest[book.parent], price)
    for book, price in zip(books, prices, strict=True):
        if book.parent and book.symbol in (None, book.parent):
            book.is_spread |= price < highest[book.parent] / 4
