"""Damage to LOBSTER's files that no single cell shows."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.formats.batch import TableBatch
from foxrl.market.formats.streams import BadFile
from foxrl.market.records import ASK, BID, F_LAST, NANO, Records

NEEDS_BOOK_FILE = (
    "rebuilds a book that ends crossed, so it lacks the messages of deeper levels. Put its orderbook file "
    "beside it."
)
_FEWEST_ROWS, _COARSE_NS = 500, 1_000_000
_MOST_TIED_SHARE, _MOST_VARIATION = 1 / 3, 0.75
_FEWEST_CHECKED, _MOST_WRONG_SHARE = 20, 0.25


def refuse_rounded_times(path: Path, times_ns: NDArray[Any]) -> None:
    """Rows of one time are one event. Rounding joins many events, in bursts of very different lengths."""
    step_ns, rows_a_time = np.gcd.reduce(times_ns), np.unique(times_ns, return_counts=True)[1]
    tied_share = 1 - len(rows_a_time) / len(times_ns)
    is_bursty = rows_a_time.std() > _MOST_VARIATION * rows_a_time.mean()
    if (
        len(times_ns) >= _FEWEST_ROWS
        and step_ns >= _COARSE_NS
        and tied_share > _MOST_TIED_SHARE
        and is_bursty
    ):
        raise BadFile(
            path,
            f"has times that are rounded to {step_ns / NANO:g} s, as a spreadsheet rounds them, so "
            f"{tied_share:.0%} of its books would be lost. Use the original file.",
        )


def refuse_out_of_step(path: Path, batch: TableBatch, records: Records, depth: int) -> None:
    """An event of one message changes the size at its price by its own size."""
    is_last = records["flags"] & F_LAST != 0
    rows = np.flatnonzero(is_last[1:] & is_last[:-1] & (records["side"][1:] != b"N")) + 1
    sides, prices = np.where(records["side"][rows] == b"B", BID, ASK), records["price"][rows, None]
    before, after = (records["levels"][at, sides, :depth] for at in (rows - 1, rows))
    lots_before, lots_after = ((book[..., 1] * (book[..., 0] == prices)).sum(1) for book in (before, after))
    growth = np.where(records["action"][rows] == b"A", 1, -1) * records["size"][rows].astype(np.int64)
    is_shown = (lots_before > 0) | (lots_after > 0) | (before != after).any((1, 2))
    is_wrong = (lots_after - lots_before != growth)[is_shown]
    if len(is_wrong) >= _FEWEST_CHECKED and is_wrong.mean() > _MOST_WRONG_SHARE:
        raise BadFile(
            path,
            f"is out of step with its messages: from row {batch.row_numbers[rows[is_shown][is_wrong][0]]:,} "
            f"on, {is_wrong.mean():.0%} of its books do not follow from them. A row may be missing. "
            "Get both files again.",
        )
