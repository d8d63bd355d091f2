"""What `foxrl inspect` says of each book, and of the files."""

from typing import Any

import numpy as np

from foxrl.market.blocks import count_records
from foxrl.market.breaks import sessions_of
from foxrl.market.dataset.catalog import Book
from foxrl.market.dataset.folder import Folder
from foxrl.market.dataset.periods import unhalted, within
from foxrl.market.dataset.request import Request
from foxrl.market.records import DAY_NS, NANO, utc
from foxrl.market.sampling import Cause
from foxrl.market.splits import count_episodes

_MOST_BREAKS_LISTED = 10


def summarise_book(book: Book, request: Request, horizon: int) -> dict[str, Any]:
    """Counts are of every record. `rows` and `episodes` are those of the chosen days and hours."""
    contract = request.contract([book], book.slices)
    counts, segments, _ = whole = request.survey(book.slices, contract.tick_nano or NANO)
    periods = request.sessions.periods(block_slice.stats.first_ns for block_slice in book.slices)
    chosen = within(within(book.slices, unhalted(book.statuses)), periods)
    is_whole = count_records(chosen) == book.records
    used = whole if is_whole else request.survey(chosen, contract.tick_nano or NANO)
    session_rows = np.bincount(sessions_of(used.segments, request.sessions), used.rows)

    untradable = {name: count for name, count in counts.items() if name not in ("tradable", "one_tick")}
    finished = counts["tradable"] + sum(untradable.values())
    pauses_ns = segments["first_ns"][1:] - segments["last_ns"][:-1]
    return {
        "symbol": book.symbol,
        "instrument_id": book.instrument_id if book.has_ids else None,
        "publisher_id": book.publisher_id or None,
        "records": book.records,
        "trades": sum(block_slice.stats.trades for block_slice in book.slices),
        "volume": sum(block_slice.stats.volume for block_slice in book.slices),
        "tick": contract.tick_nano and contract.tick_nano / NANO,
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
        "gaps": int((segments["cause"] == Cause.GAP).sum()),
        "halts": int((segments["cause"] == Cause.HALT).sum()),
        "longest_breaks": [
            {
                "cause": Cause(segments["cause"][index + 1]).name.lower(),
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
        "files": [str(source.path) for source in folder.sources if source.path not in folder.skipped],
        "skipped_files": {str(path): cause for path, cause in sorted(folder.skipped.items())},
        "absent_files": [name for job in folder.jobs.values() for name in job.absent_files()],
    }
