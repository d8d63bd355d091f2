"""Puts each trade before the book that shows its effect, where a table has the two the other way round.

Otherwise the trade would shorten a queue twice: as size that left the book, and again as a trade.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.records import ASK, BID, F_LAST, MBP10, Records, has_order_ids
from foxrl.native.structs import concatenated


def trades_first(chunks: Iterable[Records]) -> Iterator[Records]:
    """The records of a chunk's last moment wait, since the next chunk may have more of them."""
    held, last_books = np.empty(0, MBP10), dict[int, Any]()
    for chunk in filter(len, chunks):
        if has_order_ids(chunk):
            yield chunk
            continue
        first = _count_at(chunk["ts_recv"], held["ts_recv"][0]) if len(held) else 0
        held, chunk = concatenated([held, chunk[:first]]), chunk[first:]
        if len(chunk):
            last = len(chunk) - _count_at(chunk["ts_recv"][::-1], chunk["ts_recv"][-1])
            yield from (_in_order(whole, last_books) for whole in (held, chunk[:last]) if len(whole))
            held = chunk[last:].copy()  # a loader may use its array again
    yield held  # as it stands, since the file may have been cut within this moment


def _count_at(times_ns: NDArray[Any], time_ns: int) -> int:
    """Of the first times, how many are that one."""
    return int(np.append(times_ns != time_ns, True).argmax())


def _in_order(records: Records, last_books: dict[int, Any]) -> Records:
    """It keeps each instrument's last book in `last_books`, for the records that follow."""
    keys = records["instrument_id"].astype(np.int64) << 16 | records["publisher_id"]
    is_trade, moment = records["action"] == b"T", np.append(0, np.cumsum(np.diff(records["ts_recv"]) != 0))
    is_book, moves = ~is_trade & (records["flags"] & F_LAST != 0), np.zeros(len(records), bool)
    is_tied = np.diff(moment) == 0
    may_be_late = is_trade & np.append(False, is_tied) & ~np.append(is_tied & (np.diff(keys) == 0), False)
    for key in np.unique(keys[may_be_late]).tolist():
        books, trades = (np.flatnonzero(wanted & (keys == key)) for wanted in (is_book, is_trade))
        if len(books):
            late = _late_moments(records, moment, books, trades, last_books.get(key))
            moves[trades] = np.isin(moment[trades], late)
    lasts = np.flatnonzero(is_book)
    lasts = lasts[np.diff(keys[lasts], append=-1) != 0][::-1]
    distinct, places = np.unique(keys[lasts], return_index=True)
    last_books.update(zip(distinct.tolist(), records["levels"][lasts[places]], strict=True))
    return records[np.argsort(2 * moment + ~moves, kind="stable")] if moves.any() else records


def _late_moments(
    records: Records, moment: NDArray[Any], books: NDArray[Any], trades: NDArray[Any], earlier: Any
) -> NDArray[Any]:
    """Of one instrument: those whose last book already shows a trade that comes after it.

    That book has then lost the trade's lots at its price, beyond what the moment's earlier trades took.
    """
    trades = trades[records["side"][trades] != b"N"]
    first, stop = (np.searchsorted(moment[books], moment[trades], end) for end in ("left", "right"))
    is_after = (first < stop) & (books[stop - 1] < trades) & ((first > 0) | (earlier is not None))
    late, first, after = trades[is_after], first[is_after], books[stop[is_after] - 1]
    price, side = records["price"][late], np.where(records["side"][late] == b"A", BID, ASK)
    levels = records["levels"][books[first - 1]], records["levels"][after]
    if earlier is not None:
        levels[0][first == 0] = earlier
    each = np.arange(len(late))
    lots_before, lots_after = (
        (book["size"][each, :, side] * (book["price"][each, :, side] == price[:, None])).sum(1, np.int64)
        for book in levels
    )
    taken = np.zeros(len(late), np.int64)
    begins, ends = np.searchsorted(moment[trades], moment[late]), np.searchsorted(trades, after)
    for offset in range((ends - begins).max(initial=0)):
        other = trades[np.minimum(begins + offset, len(trades) - 1)]
        taken += records["size"][other] * ((begins + offset < ends) & (records["price"][other] == price))
    return np.asarray(moment[late[lots_before - lots_after - taken >= records["size"][late]]])
