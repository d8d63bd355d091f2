"""What `foxrl inspect` says of each book, and of the files."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from foxrl.market.blocks import BlockSlice, count_records
from foxrl.market.breaks import sessions_of
from foxrl.market.dataset.catalog import Book
from foxrl.market.dataset.choice import Turn
from foxrl.market.dataset.file_loader import Contract, FileLoader
from foxrl.market.dataset.folder import Folder
from foxrl.market.dataset.notes import unsided_share
from foxrl.market.dataset.periods import within
from foxrl.market.dataset.survey import Survey, survey
from foxrl.market.events import PackedBooks
from foxrl.market.records import DAY_NS, NANO, utc
from foxrl.market.rows import Market
from foxrl.market.sampling import UNTRADABLE, Cause
from foxrl.market.sessions import Sessions
from foxrl.market.splits import count_episodes
from foxrl.market.ticks import TickEvidence

_MOST_BREAKS_LISTED = 10


def summarise_book(book: Book, loader: FileLoader, horizon: int) -> dict[str, Any]:
    contract = loader.contract([Turn(book, book.slices)])
    measure = partial(loader.survey, tick_nano=contract.tick_nano or NANO)
    return _summary(book, contract, loader.sessions_on(book.day_start, book.calendar)[1], measure, horizon)


def summarise_feed(market: Market, horizon: int) -> list[dict[str, Any]]:
    """Of a loader that gives its records itself. Bars have none."""
    feed, books = market.feed, market.books
    if not isinstance(books, PackedBooks):
        return []
    book = Book(feed.name, 0, 0, False, list(books.slices), day_start=feed.day_start, lot_size=feed.lot_size)
    contract = Contract(
        feed.tick_nano,
        feed.tick_value,
        feed.currency,
        feed.matching,
        TickEvidence((), market.instrument.depth),
    )
    summary = _summary(book, contract, market.instrument.sessions, partial(survey, feed), horizon)
    return [summary | {"has_order_ids": books.has_order_ids}]


def _summary(
    book: Book,
    contract: Contract,
    sessions: Sessions | None,
    measure: Callable[[Sequence[BlockSlice]], Survey],
    horizon: int,
) -> dict[str, Any]:
    """Counts are of every record. `rows` and `episodes` are those of the chosen days and hours."""
    counts, segments, _ = whole = measure(book.slices)
    periods = (sessions or Sessions()).periods(block_slice.stats.first_ns for block_slice in book.slices)
    chosen = within(within(book.slices, book.unhalted), periods)
    is_whole = count_records(chosen) == book.records and not any(part.break_ns for part in chosen)
    used = whole if is_whole else measure(chosen)
    session_rows = np.bincount(sessions_of(used.segments, sessions), used.rows)
    volume = Fraction(str(book.lot_size)) * sum(block_slice.stats.volume for block_slice in book.slices)
    references = sum(part.references for part in book.orders)
    unknown = sum(part.unknown for part in book.orders)

    untradable = {name: counts[name] for name in UNTRADABLE}
    finished = counts["tradable"] + sum(untradable.values())
    pauses_ns = segments["first_ns"][1:] - segments["last_ns"][:-1]
    is_foreseen = np.diff(sessions_of(segments, sessions, book.halts_ns)) > 0  # as a night or a weekend is
    causes = segments["cause"][1:]
    causes = np.where(is_foreseen & np.isin(causes, [Cause.GAP, Cause.HALT]), Cause.CLOSED, causes)
    return {
        "symbol": book.symbol,
        "instrument_id": book.instrument_id if book.has_ids else None,
        "publisher_id": book.publisher_id or None,
        "records": book.records,
        "trades": sum(block_slice.stats.trades for block_slice in book.slices),
        "volume": int(volume) if volume.denominator == 1 else float(volume),
        "unsided_trades": sum(block_slice.stats.unsided_trades for block_slice in book.slices),
        "unsided_volume_share": unsided_share(book.slices),
        "has_order_ids": bool(book.orders),
        "unknown_order_ids": unknown if book.orders else None,
        "unknown_order_id_share": unknown / references if references else None,
        "day_start": book.day_start,
        "calendar": sessions and sessions.exchange and sessions.exchange.code,
        "depth": book.depth if book.orders else min(book.depth, contract.quotes.depth),
        "tick": contract.tick_nano and contract.tick_nano / NANO,
        "lot_size": book.lot_size,
        "tick_value": contract.tick_value,
        "currency": contract.currency,
        "matching": contract.matching,
        "parent": book.parent,
        "is_spread": book.is_spread,
        "from": utc(book.slices[0].stats.first_ns),
        "to": utc(book.slices[-1].stats.last_ns),
        "days": len({block_slice.stats.first_ns // DAY_NS for block_slice in book.slices}),
        "repeated_records": book.repeated_records,
        "unfinished": book.records - finished,
        "tradable": counts["tradable"],
        **untradable,
        "gaps": int((causes == Cause.GAP).sum()),
        "halts": int((causes == Cause.HALT).sum()),
        "longest_breaks": [
            {
                "cause": Cause(causes[index]).name.lower(),
                "from": utc(segments["last_ns"][index]),
                "seconds": int(pauses_ns[index]) / NANO,
            }
            for index in np.argsort(-pauses_ns, kind="stable")[:_MOST_BREAKS_LISTED]
        ],
        "outside_sessions": book.records - count_records(chosen),
        "rows": int(session_rows.sum()),
        **count_episodes(session_rows, horizon),
    }


def summarise_files(folder: Folder) -> dict[str, Any]:
    return {
        "files": list(folder.hashes),
        "skipped_files": {str(path): cause for path, cause in sorted(folder.skipped.items())},
        "absent_files": [name for job in folder.jobs.values() for name in job.absent_files()],
    }
