"""Puts each trade before the book that shows its effect, where a table has the two the other way round.

Otherwise the trade would shorten a queue twice: as size that left the book, and again as a trade.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from foxrl.market.records import Records, has_order_ids


def trades_first(chunks: Iterable[Records]) -> Iterator[Records]:
    """The records of a chunk's last moment wait, since the next chunk may have more of them."""
    held = None
    for chunk in filter(len, chunks):
        if has_order_ids(chunk):
            yield chunk
            continue
        if held is not None:
            shared = _count_at(chunk, held["ts_recv"][0], held["ts_event"][0])
            held, chunk = np.concatenate([held, chunk[:shared]]), chunk[shared:]
            if not len(chunk):
                continue
            yield _in_order(held)
        last = len(chunk) - _count_at(chunk[::-1], chunk["ts_recv"][-1], chunk["ts_event"][-1])
        held = chunk[last:].copy()  # a loader may use its array again
        yield _in_order(chunk[:last])
    if held is not None:
        yield _in_order(held)


def _count_at(records: Records, received_ns: int, happened_ns: int) -> int:
    """Of the first records, how many are of that moment."""
    is_other = (records["ts_recv"] != received_ns) | (records["ts_event"] != happened_ns)
    return int(is_other.argmax()) if is_other.any() else len(records)


def _in_order(records: Records) -> Records:
    """A vendor's event ends with a book. Where one book's moment ends with a trade, its trades go first."""
    is_tied = (np.diff(records["ts_recv"]) == 0) & (np.diff(records["ts_event"]) == 0)
    is_trade = records["action"] == b"T"
    is_sided = is_trade & ((records["side"] == b"A") | (records["side"] == b"B"))
    if not (is_tied & is_sided[1:] & ~is_trade[:-1]).any():
        return records
    moment = np.append(0, np.cumsum(~is_tied))
    book = np.unique(
        records["instrument_id"].astype(np.int64) << 16 | records["publisher_id"], return_inverse=True
    )[1]
    group = np.unique(moment * len(records) + book, return_inverse=True)[1]
    last_trade, last_book = np.full((2, group.max() + 1), -1)
    np.maximum.at(last_trade, group[is_sided], np.flatnonzero(is_sided))
    np.maximum.at(last_book, group[~is_trade], np.flatnonzero(~is_trade))
    moves = is_trade & ((last_book >= 0) & (last_book < last_trade))[group]
    return records[np.argsort(2 * moment + ~moves, kind="stable")] if moves.any() else records
