"""Which book to trade at each time."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from foxrl.errors import FoxrlError
from foxrl.market.blocks import BlockSlice, count_records
from foxrl.market.calendars import Calendar
from foxrl.market.dataset.catalog import Book
from foxrl.market.dataset.periods import within

log = logging.getLogger(__name__)

_MOST_LISTED = 20


class Turn(NamedTuple):
    book: Book
    slices: list[BlockSlice]


class BookChoice(NamedTuple):
    name: str
    turns: list[Turn]  # in time order
    follows_leader: bool


def choose(path: Path, books: Sequence[Book], symbol: str | None, publisher_id: int | None) -> BookChoice:
    published = [book for book in books if publisher_id in (None, book.publisher_id)]
    named = [
        book for book in published if symbol in (book.name, str(book.instrument_id)) and symbol != book.parent
    ]
    candidates = named or [book for book in published if symbol in (None, book.parent)]
    if not candidates:
        raise _ask(path, "has no book of that symbol and publisher", books)
    names = {book.name for book in candidates}
    if not named and (len(names) > 1 or symbol or names == {candidates[0].parent}):
        candidates = [book for book in candidates if not book.is_spread]
        names, parents = {book.name for book in candidates}, {book.parent for book in candidates}
        if not candidates or (len(names) > 1 and (len(parents) > 1 or None in parents)):
            raise _ask(path, "holds several books" if candidates else "holds only spreads", books)
    if len({(book.publisher_id, book.instrument_id) for book in candidates}) == 1 < len(names):
        candidates = candidates[:1]  # one book, under several names

    records = Counter[int]()
    for book in candidates:
        records[book.publisher_id] += book.records
    busiest = records.most_common(1)[0][0]
    if len(records) > 1:
        log.info(
            "Taking publisher %d, the busiest of %d; loader.publisher_id picks another", busiest, len(records)
        )
    candidates = [book for book in candidates if book.publisher_id == busiest]

    name = candidates[0].name if len(names) == 1 else candidates[0].parent or candidates[0].name
    in_order = sorted(
        ((book, block_slice) for book in candidates for block_slice in book.slices),
        key=lambda pair: pair[1].stats.first_ns,
    )
    are_rivals = len(names) > 1 or any(
        later.stats.first_ns < earlier.stats.last_ns for (_, earlier), (_, later) in pairwise(in_order)
    )
    if are_rivals:
        day_of = Calendar.of(candidates[0].day_start).day_of
        leaders = _leaders(candidates, day_of)
        in_order = [
            (book, block_slice)
            for book, block_slice in in_order
            if leaders[day_of(block_slice.stats.first_ns)] is book
        ]
    turns = []
    for _, run in groupby(in_order, key=lambda pair: id(pair[0])):
        (book, *_), slices = zip(*run, strict=True)
        turns.append(Turn(book, within(slices, book.unhalted)))
        if halted := count_records(slices) - count_records(turns[-1].slices):
            log.info(
                "Left out %d records of %s, from times at which its status was not trading", halted, book.name
            )
    return BookChoice(name, turns, are_rivals)


def symbols_in(books: Sequence[Book], publisher_id: int | None) -> list[str]:
    """Of every instrument but spreads. The contracts of one product are one instrument, which rolls."""
    outrights = [book for book in books if publisher_id in (None, book.publisher_id) and not book.is_spread]
    contracts = Counter(parent for parent, _ in {(book.parent, book.name) for book in outrights})
    return sorted(
        {book.parent if book.parent and contracts[book.parent] > 1 else book.name for book in outrights}
    )


def _leaders(books: Sequence[Book], day_of: Callable[[int], date]) -> dict[date, Book]:
    """Each trading day's leader, by the last earlier day that had volume. Ties go by records."""
    days: dict[date, dict[int, tuple[int, int]]] = defaultdict(dict)
    for index, book in enumerate(books):
        for block_slice in book.slices:
            activity = days[day_of(block_slice.stats.first_ns)]
            volume, records = activity.get(index, (0, 0))
            activity[index] = (volume + block_slice.stats.volume, records + len(block_slice.records))

    def has_volume(activity: dict[int, tuple[int, int]]) -> bool:
        return any(volume for volume, _ in activity.values())

    leaders, seen = {}, dict[int, tuple[int, int]]()
    for day, today in sorted(days.items()):
        # A weekend's few records, which have no trades, are no guide to the day after.
        is_first = seen.keys().isdisjoint(today) or (has_volume(today) and not has_volume(seen))
        guide = today if is_first else seen
        leaders[day] = books[
            max(today, key=lambda index: (guide.get(index, (0, 0)), -books[index].instrument_id))
        ]
        if has_volume(today) or not has_volume(seen):
            seen = today
    return leaders


def _ask(path: Path, cause: str, books: Sequence[Book]) -> FoxrlError:
    records = Counter[str]()
    outrights: dict[str, set[str]] = defaultdict(set)
    for book in books:
        records[book.name] += book.records
        if book.parent and not book.is_spread:
            outrights[book.parent].add(book.name)
    choices = [
        f"{parent} (each day's leading contract)" for parent, names in outrights.items() if len(names) > 1
    ]
    choices += [f"{name} ({count:,} records)" for name, count in records.most_common()]
    listed = "".join(f"\n  {choice}" for choice in choices[:_MOST_LISTED])
    more = f"\n  and {len(choices) - _MOST_LISTED} more: see foxrl inspect" * (len(choices) > _MOST_LISTED)
    return FoxrlError(f"{path} {cause}. Choose one with loader.symbol=...:{listed}{more}")
