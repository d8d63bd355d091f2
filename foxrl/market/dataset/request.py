"""What a user asks of some MBP-10 files, and the market that this gives."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from foxrl.config.durations import Interval, is_duration
from foxrl.config.validate import Day, Text, Tick
from foxrl.contracts.data import Feed
from foxrl.errors import FoxrlError
from foxrl.files import cache_home, user_path
from foxrl.market.blocks import BlockSlice, count_records
from foxrl.market.dataset.cache import Cache, CannotCache, Draft, Entry
from foxrl.market.dataset.catalog import Book, catalog
from foxrl.market.dataset.choice import Turn, choose
from foxrl.market.dataset.folder import Folder, find_files
from foxrl.market.dataset.periods import within
from foxrl.market.events import PackedBooks
from foxrl.market.formats.dbn import DbnFile
from foxrl.market.formats.streams import format_of
from foxrl.market.records import DAY_NS, NANO, utc
from foxrl.market.rows import Market, about_rows, check_books, refuse_too_many_rows, sampler_for
from foxrl.market.sampling import ROW, SEGMENT, Sampler, rows_in
from foxrl.market.sessions import Sessions, trading_day

log = logging.getLogger(__name__)

_DAYS_FOR_VOLUME = 7  # before the first day, to see which contract leads
_MOST_LISTED = 8


class Contract(NamedTuple):
    tick_nano: int | None
    tick_value: float | None
    currency: str | None
    matching: str | None


class Survey(NamedTuple):
    counts: dict[str, int]  # of books, by what they are fit for
    segments: NDArray[Any]
    rows: NDArray[Any]  # in each segment


@dataclass(frozen=True)
class Request:
    """The fields are the keys of conf/loader/mbp10.yaml."""

    path: Text
    symbol: str | None
    publisher_id: NonNegativeInt | None
    definitions: Text | None
    tick: Tick | None
    tick_value: PositiveFloat | None
    first_day: Day | None
    last_day: Day | None
    hours: str | None
    timezone: str
    snapshot_interval: Interval
    max_gap_s: Annotated[float, Field(gt=0, le=1e9)]
    skip_bad_files: bool
    cache: Text | None
    workers: PositiveInt | None

    def __post_init__(self) -> None:
        _ = self.sessions  # refuses bad days or hours before any file is read

    @cached_property
    def sessions(self) -> Sessions:
        return Sessions.parse(self.first_day, self.last_day, self.hours, self.timezone)

    @cached_property
    def _cache(self) -> Cache:
        return Cache(user_path(self.cache) if self.cache else cache_home() / "markets")

    def open(self) -> Market:
        return self.market(*self.read())

    def read(self) -> tuple[Folder, list[Book]]:
        path = user_path(self.path)
        paths = find_files(path)
        paths = [file for file in paths if not self._is_of_other_days(file)] or paths[:1]
        paths += find_files(user_path(self.definitions)) if self.definitions else []
        folder = Folder(list(dict.fromkeys(paths)), self._cache, self.skip_bad_files, self.workers)
        books = catalog(folder)
        if not books:
            cause = "only bad files" if folder.skipped else "no records of MBP-10"
            raise FoxrlError(f"{path} holds {cause}. Check the schema, dates and symbols of the request.")
        _report(folder, books, path.is_dir())
        return folder, books

    def market(self, folder: Folder, books: Sequence[Book]) -> Market:
        name, turns, follows_leader = choose(user_path(self.path), books, self.symbol, self.publisher_id)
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
        contract = self.contract([turn.book for turn in turns], slices)
        feed = Feed(
            name=name,
            chunks=(),
            tick_nano=contract.tick_nano or NANO,  # a book without quotes is refused later
            snapshot_interval=self.snapshot_interval,
            max_gap_s=self.max_gap_s,
            tick_value=contract.tick_value,
            currency=contract.currency,
            sources={
                str(source.path): source.sha256
                for source in folder.sources
                if source.path not in folder.skipped
            },
            skipped={str(path): cause for path, cause in sorted(folder.skipped.items())},
            matching=contract.matching,
            contracts=[(turn.book.name, utc(turn.slices[0].stats.first_ns)) for turn in turns],
        )
        log.info(
            "Book: %s (publisher %d, %s records), tick %g",
            name,
            turns[0].book.publisher_id,
            f"{count_records(slices):,}",
            feed.tick_nano / NANO,
        )
        if follows_leader:
            leaders = (
                f"{turn.book.name} from {trading_day(turn.slices[0].stats.first_ns)}" for turn in turns
            )
            log.info("Each trading day takes the outright with the most volume so far: %s", _some(leaders))
        days = {block_slice.stats.first_ns // DAY_NS for block_slice in slices}
        if degraded := sorted({day for job in folder.jobs.values() for day in job.degraded(days)}):
            log.warning("The vendor marks these days as of poor quality: %s.", _some(degraded))
        return self._sampled(feed, slices)

    def contract(self, books: Sequence[Book], slices: Iterable[BlockSlice]) -> Contract:
        definitions = [book.definition for book in books if book.definition]
        quoted = math.gcd(*(block_slice.stats.tick_nano for block_slice in slices))
        defined = math.gcd(*(definition.tick_nano or 0 for definition in definitions))
        tick_nano = round(self.tick * NANO) if self.tick else defined or quoted
        if not self.tick and defined and quoted % defined:
            tick_nano = math.gcd(defined, quoted)
            log.warning(
                "The definition of %s gives a tick of %g, but its quotes need %g. Check them, or set "
                "loader.tick.",
                books[0].name,
                defined / NANO,
                tick_nano / NANO,
            )
        point_value, currency = (
            (definitions[-1].point_value, definitions[-1].currency) if definitions else (None, None)
        )
        tick_value = self.tick_value or (point_value and point_value * tick_nano / NANO)
        matching = next(filter(None, (definition.matching for definition in definitions)), None)
        return Contract(tick_nano or None, tick_value or None, currency, matching)

    def survey(self, slices: Sequence[BlockSlice], tick_nano: int) -> Survey:
        """It keeps no rows, so it suits books that no run would take."""

        interval = self.snapshot_interval

        def measure() -> Survey:
            feed = Feed(self.path, (), tick_nano, interval, self.max_gap_s)
            if is_duration(interval):
                refuse_too_many_rows(feed.name, about_rows(feed, slices), "Raise loader.snapshot_interval")
            sampler, rows = Sampler(tick_nano, interval, self.max_gap_s), Counter[int]()
            for part in sampler.all_rows(slices):
                rows.update(dict(zip(*np.unique(part["segment"], return_counts=True), strict=True)))
            segments = sampler.segments
            return Survey(
                sampler.counts, segments, np.array([rows[at] for at in range(len(segments))], np.int64)
            )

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

    def _sampled(self, feed: Feed, slices: Sequence[BlockSlice]) -> Market:
        def read(entry: Entry) -> Market:
            rows, segments = entry.mapped("rows", ROW), entry.mapped("segments", SEGMENT)
            check_books(feed, entry.footer["counts"])
            return Market(feed, PackedBooks(slices, feed.tick_nano), rows, segments, sessions=self.sessions)

        def write(draft: Draft) -> None:
            sampler = sampler_for(feed, slices)
            rows = draft.append(sampler.all_rows(slices))
            draft.finish(rows=rows, segments=draft.append([sampler.segments]), counts=sampler.counts)

        return self._cache.get(self._path_for("rows", slices, feed.tick_nano), read, write)

    def _path_for(self, kind: str, slices: Sequence[BlockSlice], tick_nano: int) -> Path:
        timed = (
            int if is_duration(self.snapshot_interval) else bool
        )  # only a clock's rows go on up to a break
        content = [
            (part.checksum, part.instrument_id, part.records.start, part.records.stop, timed(part.break_ns))
            for part in slices
        ]
        return self._cache.path(kind, [tick_nano, self.snapshot_interval, self.max_gap_s, content])

    def _is_of_other_days(self, path: Path) -> bool:
        """By its header, so that a week can be taken from a year without decoding the year."""
        if self.first_day or self.last_day:
            with suppress(FoxrlError):
                if format_of(path) == "dbn" and (file := DbnFile(path)).schema == "mbp-10":
                    from_ns, before_ns = self.sessions.dates
                    start, end = file.metadata.start, file.metadata.end or before_ns
                    return bool(start >= before_ns or start < end < from_ns - _DAYS_FOR_VOLUME * DAY_NS)
        return False


def _report(folder: Folder, books: Sequence[Book], is_folder: bool) -> None:
    used = {path for book in books for path in book.paths}
    warnings: dict[str, list[Path]] = {}
    for shard in folder.shards:
        for warning in shard.facts.warnings:
            warnings.setdefault(warning, []).append(shard.source.path)
        if shard.source.path not in used and not (shard.facts.definitions or shard.facts.statuses):
            warnings.setdefault("has a header but no records.", []).append(shard.source.path)
    for warning, paths in warnings.items():
        log.warning("%s%s %s", paths[0], f", like {len(paths) - 1} more," * (len(paths) > 1), warning)
    for job in folder.jobs.values() if is_folder else ():
        if absent := job.absent_files():
            log.info(
                "%d files of the manifest are absent from %s: %s", len(absent), job.folder, _some(absent, 2)
            )
    if copies := len(folder.sources) - len({source.sha256 for source in folder.sources}):
        log.info("Files that are copies of others, and are read once: %d", copies)
    if repeated := sum(book.repeated_records for book in books):
        log.info("Records that repeat others, and count once: %d", repeated)
    if others := sum(shard.facts.other_records for shard in folder.shards if shard.source.path in used):
        log.info("Records of other types among the MBP-10 ones: %d", others)


def _some(items: Iterable[str | date], most: int = _MOST_LISTED) -> str:
    listed = list(map(str, items))
    return ", ".join(listed[:most]) + f" and {len(listed) - most} more" * (len(listed) > most)
