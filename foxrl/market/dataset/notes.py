"""What a run tells its user about the files, and about the book that it took from them."""

import logging
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

from foxrl.contracts.data import Feed
from foxrl.doubts import Doubt
from foxrl.market.blocks import BlockSlice, count_records
from foxrl.market.calendars import Calendar
from foxrl.market.dataset.catalog import Book
from foxrl.market.dataset.choice import Turn
from foxrl.market.dataset.folder import Folder
from foxrl.market.records import DAY_NS, NANO
from foxrl.market.rows import stray_quote

log = logging.getLogger(__name__)

_MOST_LISTED = 8
_MOST_UNSIDED_SHARE = 0.1


def unsided_share(slices: Sequence[BlockSlice]) -> float | None:
    """Of the volume."""
    volume = sum(block_slice.stats.volume for block_slice in slices)
    return sum(block_slice.stats.unsided_volume for block_slice in slices) / volume if volume else None


def report_files(folder: Folder, books: Sequence[Book], is_folder: bool) -> None:
    used = {path for book in books for path in book.paths}
    warnings: dict[str, list[tuple[Path, str]]] = {}
    for shard in folder.shards:
        found = list(shard.facts.warnings)
        if shard.source.path not in used and not (shard.facts.definitions or shard.facts.statuses):
            found.append("has a header but no records.")
        for warning in found:  # those that differ only in their counts are of one kind
            warnings.setdefault("".join(filter(str.isalpha, warning)), []).append(
                (shard.source.path, warning)
            )
    for (path, warning), *alike in warnings.values():
        log.warning("%s%s %s", path, f", like {len(alike)} more," * bool(alike), warning)
    for job in folder.jobs.values() if is_folder else ():
        if absent := job.absent_files():
            log.info(
                "%d files of the manifest are absent from %s: %s", len(absent), job.folder, _some(absent, 2)
            )
    if copies := len(folder.sources) - len({source.key for source in folder.sources}):
        log.info("Files that are copies of others, and are read once: %d", copies)
    if repeated := sum(book.repeated_records for book in books):
        log.info("Records that repeat others, and count once: %d", repeated)
    if others := sum(shard.facts.other_records for shard in folder.shards if shard.source.path in used):
        log.info("Records of other types among those of the books: %d", others)


def report_book(feed: Feed, folder: Folder, turns: Sequence[Turn], follows_leader: bool) -> None:
    slices, publisher_id = [part for turn in turns for part in turn.slices], turns[0].book.publisher_id
    publisher = f"publisher {publisher_id}, " * bool(publisher_id)
    log.info(
        "Book: %s (%s%s records), tick %g",
        feed.name,
        publisher,
        f"{count_records(slices):,}",
        feed.tick_nano / NANO,
    )
    if follows_leader:
        day_of = Calendar.of(feed.day_start).day_of
        leaders = (f"{turn.book.name} from {day_of(turn.slices[0].stats.first_ns)}" for turn in turns)
        log.info("Each trading day takes the outright with the most volume so far: %s", _some(leaders))
    if strays := [part for part in slices if part.stats.tick_nano % feed.tick_nano]:
        log.warning(
            "%s Such strays are few, and each counts as the next tick away from the mid.",
            stray_quote(feed, strays[0].read().changes, strays[0].stats.first_ns),
        )
    if (share := unsided_share(slices) or 0) > _MOST_UNSIDED_SHARE:
        log.warning(
            "%.0f%% of the volume of %s is in trades without a side, such as hidden executions, or what "
            "snapshots cannot place. They never fill a resting order here, so passive fills come less often "
            "than they might.",
            100 * share,
            feed.name,
        )


def doubts_of_files(folder: Folder, slices: Sequence[BlockSlice]) -> list[Doubt]:
    """Of those that these records come from."""
    used, days = {part.checksum for part in slices}, {part.stats.first_ns // DAY_NS for part in slices}
    found = [
        (shard.source.path, doubt)
        for shard in folder.shards
        if shard.facts.doubts and any(part.block_slice.checksum in used for part in shard.slices())
        for doubt in shard.facts.doubts
    ]
    doubts = [
        Doubt(doubt.kind, f"{path}{f', like {len(found) - 1} more,' * (len(found) > 1)} {doubt.text}")
        for path, doubt in found[:1]
    ]
    if degraded := sorted({day for job in folder.jobs.values() for day in job.degraded(days)}):
        text = (
            f"The vendor marks these days as of poor quality: {_some(degraded)}. Move their files away, or "
            "leave them out with loader.first_day and loader.last_day."
        )
        doubts.append(Doubt("degraded_data", text))
    return [doubt.logged() for doubt in doubts]


def _some(items: Iterable[str | date], most: int = _MOST_LISTED) -> str:
    listed = list(map(str, items))
    return ", ".join(listed[:most]) + f" and {len(listed) - most} more" * (len(listed) > most)
