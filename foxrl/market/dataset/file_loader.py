"""The loader of any vendor's files: it finds them, caches them, chooses a book, and samples its rows."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, TypeAdapter

from foxrl.config.durations import Interval, is_duration
from foxrl.config.validate import Day, Text, Tick
from foxrl.contracts.data import FUTURES_DAY, Feed
from foxrl.errors import FoxrlError
from foxrl.files import cache_home, user_path
from foxrl.market.blocks import BlockSlice
from foxrl.market.cache import Cache, CannotCache, Draft, Entry
from foxrl.market.calendars import Calendar
from foxrl.market.dataset.catalog import Book, catalog
from foxrl.market.dataset.choice import Turn, choose
from foxrl.market.dataset.folder import SUFFIXES, Folder, find_files
from foxrl.market.dataset.notes import doubts_of_files, report_book, report_files
from foxrl.market.dataset.periods import halts_in, within
from foxrl.market.dataset.shards import Decoder
from foxrl.market.dataset.survey import Survey, survey
from foxrl.market.events import PackedBooks
from foxrl.market.exchanges import exchange_of
from foxrl.market.formats.facts import Facts, FileReader, Name
from foxrl.market.instrument import Instrument
from foxrl.market.packing import Packer
from foxrl.market.records import DAY_NS, DEPTH, MBO, MBP10, NANO, Records, utc
from foxrl.market.rows import Market, check_books, check_ticks, sampler_for
from foxrl.market.sampling import ROW, SEGMENT, rows_in
from foxrl.market.sessions import Sessions
from foxrl.market.ticks import TickEvidence, Ticks
from foxrl.market.venues import venue_of

log = logging.getLogger(__name__)

_OF_THE_MACHINE = {"path", "cache", "cache_gb", "workers", "skip_bad_files"}


class Contract(NamedTuple):
    tick_nano: int | None
    tick_value: float | None
    currency: str | None
    matching: str | None
    quotes: TickEvidence


class Files(NamedTuple):
    folder: Folder
    books: list[Book]  # the busiest first


@dataclass(frozen=True)
class FileLoader:
    """A plugin gives it `records`. conf/loader/mbp10.yaml explains the fields."""

    path: Text
    symbol: str | None = None
    publisher_id: NonNegativeInt | None = None
    definitions: Text | None = None
    tick: Tick | None = None
    tick_value: PositiveFloat | None = None
    first_day: Day | None = None
    last_day: Day | None = None
    hours: str | None = None
    timezone: str = "UTC"
    snapshot_interval: Interval = 50
    max_gap_s: Annotated[float, Field(gt=0, le=1e9)] = 60
    skip_bad_files: bool = False
    cache: Text | None = None
    cache_gb: PositiveFloat | None = 50
    workers: PositiveInt | None = None
    calendar: Text | None = field(default=None, kw_only=True)

    holds: ClassVar[str] = "market data"  # as messages call it
    suffixes: ClassVar[tuple[str, ...]] = SUFFIXES  # of the files that it takes from a folder
    day_start: ClassVar[str] = FUTURES_DAY
    version: ClassVar[int] = 1  # of `records`: another empties the cache
    packer: ClassVar[type[Packer]] = Packer

    def __post_init__(self) -> None:
        self.sessions_on(FUTURES_DAY, None)  # refuses bad days, hours or calendar before any file is read

    @cached_property
    def sessions(self) -> Sessions:
        return Sessions.parse(self.first_day, self.last_day, self.hours, self.timezone)

    def sessions_on(self, day_start: str, guessed: str | None) -> tuple[str, Sessions]:
        """When a trading day starts, and the sessions, for a book whose own files say so."""
        exchange = exchange_of(self.calendar, guessed)
        day_start = exchange.day_start if exchange and self.calendar else day_start
        return day_start, self.sessions.on(day_start, exchange)

    @cached_property
    def _cache(self) -> Cache:
        folder = user_path(self.cache) if self.cache else cache_home() / "markets"
        return Cache(folder, self.cache_gb and 1e9 * self.cache_gb)

    def records(self, path: Path) -> Iterable[Records]:
        """Of one file, in chunks of MBP10 or of MBO. It is called only if the cache lacks them."""
        raise NotImplementedError

    def symbols(self, path: Path) -> Mapping[int, str]:
        """The names of that file's instrument ids."""
        return {}

    def reader(self, path: Path) -> FileReader:
        return _PluginReader(self, path)

    def needed(self, paths: list[Path]) -> list[Path]:
        """Those that are worth reading for the chosen days."""
        return paths

    def context(self, path: Path) -> tuple[Any, Path | None]:
        """What a file's records depend on besides its bytes: plain values, and another file."""
        return path.name, None

    def open(self) -> Market:
        return self.market(self.read())

    def read(self) -> Files:
        paths = find_files(user_path(self.path), self.holds, self.suffixes)
        paths = self.needed(paths) or paths[:1]
        paths += find_files(user_path(self.definitions), "definitions") if self.definitions else []
        # A plugin's `records` may use any setting. The built-in readers are given none.
        is_plugin = type(self).records is not FileLoader.records
        unused = _OF_THE_MACHINE if is_plugin else {each.name for each in fields(FileLoader)}
        own = {each.name: repr(getattr(self, each.name)) for each in fields(self) if each.name not in unused}
        identity = type(self).__module__, type(self).__qualname__, self.version, self.day_start, own
        return self.decoded(paths, Decoder(identity, self.reader, self.context, self.packer))

    def decoded(self, paths: list[Path], decoder: Decoder) -> Files:
        path = user_path(self.path)
        folder = Folder(list(dict.fromkeys(paths)), decoder, self._cache, self.skip_bad_files, self.workers)
        books = catalog(folder)
        self._cache.trim()
        if not books:
            cause = "only bad files" if folder.skipped else f"no records of {self.holds}"
            raise FoxrlError(f"{path} holds {cause}. Check the schema, dates and symbols of the request.")
        report_files(folder, books, path.is_dir())
        return Files(folder, books)

    def market(self, files: Files) -> Market:
        name, turns, follows_leader = choose(
            user_path(self.path), files.books, self.symbol, self.publisher_id
        )
        everything = [block_slice for turn in turns for block_slice in turn.slices]
        periods = self.sessions.periods(block_slice.stats.first_ns for block_slice in everything)
        slices = within(everything, periods)
        if not slices:
            held = (
                f" from {utc(everything[0].stats.first_ns)} to {utc(everything[-1].stats.last_ns)}"
                if everything
                else ""
            )
            raise FoxrlError(
                f"{name} has no records in the chosen days and hours. The files that were read hold "
                f"it{held}. "
                "Check loader.first_day, loader.last_day, loader.hours and loader.timezone."
            )
        turns = [Turn(turn.book, kept) for turn in turns if (kept := within(turn.slices, periods))]
        contract, books = self.contract(turns), [turn.book for turn in turns]
        day_start, sessions = self.sessions_on(books[0].day_start, books[0].calendar)
        feed = Feed(
            name=name,
            chunks=(),
            tick_nano=contract.tick_nano or NANO,  # a book without quotes is refused later
            snapshot_interval=self.snapshot_interval,
            max_gap_s=self.max_gap_s,
            tick_value=contract.tick_value,
            currency=contract.currency,
            sources=files.folder.hashes,
            skipped={str(path): cause for path, cause in sorted(files.folder.skipped.items())},
            contracts=[(turn.book.name, utc(turn.slices[0].stats.first_ns)) for turn in turns],
            day_start=day_start,
            lot_size=books[0].lot_size,
        )
        if contract.quotes.tick_nano % feed.tick_nano:
            check_ticks(feed, slices)
        packed = PackedBooks(slices, feed.tick_nano, all(book.orders for book in books))
        depth = min(*(book.depth for book in books), DEPTH if packed.has_order_ids else contract.quotes.depth)
        instrument = Instrument(Ticks.of(contract.quotes, feed.tick_nano), depth, contract.matching, sessions)
        report_book(feed, files.folder, turns, follows_leader)
        try:
            market = self._sampled(feed, packed)
        finally:
            self._cache.trim()
        return replace(
            market,
            instrument=instrument,
            loader=self,
            halts_ns=halts_in(
                [ns for book in books for ns in book.halts_ns],
                slices,
                market.segments,
                sessions,
                self.max_gap_s,
            ),
            doubts=(*market.doubts, *doubts_of_files(files.folder, slices)),
        )

    def contract(self, turns: Sequence[Turn]) -> Contract:
        definitions = [each for book, slices in turns for each in book.definitions_for(slices)]
        slices = [block_slice for turn in turns for block_slice in turn.slices]
        quotes = self._quotes(slices, turns[0].book.day_start)
        quoted = quotes.tick_nano
        defined = math.gcd(*(definition.tick_nano or 0 for definition in definitions))
        tick_nano = round(self.tick * NANO) if self.tick else defined or quoted
        if not self.tick and defined and quoted % defined:
            tick_nano = math.gcd(defined, quoted)
            log.warning(
                "The definition of %s gives a tick of %g, but its quotes need %g. Check them, or set "
                "loader.tick.",
                turns[0].book.name,
                defined / NANO,
                tick_nano / NANO,
            )
        point_value, currency = (
            (definitions[-1].point_value, definitions[-1].currency) if definitions else (None, None)
        )
        tick_value = self.tick_value or (point_value and point_value * tick_nano / NANO)
        of_venue = venue_of(turns[0].book.publisher_id).matching
        matching = next(filter(None, (definition.matching for definition in definitions)), of_venue)
        return Contract(tick_nano or None, tick_value or None, currency, matching, quotes)

    def _quotes(self, slices: Sequence[BlockSlice], day_start: str) -> TickEvidence:
        measure = partial(TickEvidence.of, slices, Calendar.of(day_start))

        def read(entry: Entry) -> TickEvidence:
            return TypeAdapter(TickEvidence).validate_python(entry.footer["quotes"])

        path = self._cache.path("survey", [day_start, [part.checksum for part in slices]])
        try:
            return self._cache.get(path, read, lambda draft: draft.finish(quotes=measure()))
        except CannotCache:
            return measure()

    def survey(self, slices: Sequence[BlockSlice], tick_nano: int) -> Survey:
        """It keeps no rows, so it suits books that no run would take."""
        interval = self.snapshot_interval
        measure = partial(survey, Feed(self.path, (), tick_nano, interval, self.max_gap_s), slices)

        def read(entry: Entry) -> Survey:
            segments = entry.mapped("segments", SEGMENT)
            rows = (
                rows_in(segments, interval)
                if isinstance(interval, int)
                else entry.mapped("rows", np.dtype("<i8"))
            )
            return Survey(entry.footer["counts"], segments, rows)

        def write(draft: Draft) -> None:
            counts, segments, rows = measure()
            draft.finish(segments=draft.append([segments]), rows=draft.append([rows]), counts=counts)

        try:
            return self._cache.get(self._path_for("survey", slices, tick_nano), read, write)
        except CannotCache:  # a cache that is shared read-only still serves
            return measure()

    def _sampled(self, feed: Feed, books: PackedBooks) -> Market:
        slices = books.slices
        path = self._path_for("rows", slices, feed.tick_nano)

        def read(entry: Entry) -> Market:
            rows, segments = entry.mapped("rows", ROW), entry.mapped("segments", SEGMENT)
            doubts = tuple(check_books(feed, entry.footer["counts"]))
            return Market(feed, books, rows, segments, doubts=doubts, stored_as=(self._cache, path.name))

        def write(draft: Draft) -> None:
            sampler = sampler_for(feed, slices)
            rows = draft.append(sampler.all_rows(slices))
            draft.finish(rows=rows, segments=draft.append([sampler.segments]), counts=sampler.counts)

        try:
            return self._cache.get(path, read, write)
        except CannotCache:
            sampler = sampler_for(feed, slices)
            rows = np.concatenate(list(sampler.all_rows(slices)))
            return Market(
                feed, books, rows, sampler.segments, doubts=tuple(check_books(feed, sampler.counts))
            )

    def _path_for(self, kind: str, slices: Sequence[BlockSlice], tick_nano: int) -> Path:
        # Only a clock's rows go on up to a break.
        timed = int if is_duration(self.snapshot_interval) else bool
        content = [
            (part.checksum, part.instrument_id, part.records.start, part.records.stop, timed(part.break_ns))
            for part in slices
        ]
        return self._cache.path(kind, [tick_nano, self.snapshot_interval, self.max_gap_s, content])


class _PluginReader:
    def __init__(self, loader: FileLoader, path: Path) -> None:
        self._loader, self._path, self.facts = loader, path, Facts(day_start=loader.day_start)

    def chunks(self) -> Iterator[Records]:
        days: set[int] = set()
        for chunk in self._loader.records(self._path):
            if getattr(chunk, "dtype", None) not in (MBP10, MBO):
                raise FoxrlError("A loader's records should be arrays of foxrl.market.records.MBP10 or MBO.")
            days.update(np.unique(chunk["ts_recv"] // DAY_NS).tolist())
            yield chunk.copy()  # it may use its array again
        symbols = self._loader.symbols(self._path).items()
        self.facts.names = [
            Name(int(id_), name, (day, day + 1)) for id_, name in symbols for day in sorted(days)
        ]
