"""Finds a user's column that knows what it cannot yet know.

A value that is stamped at its bar's open tells what the market does over the column's own interval. A label
that was left among the features tells that of some longer time. Honest forecasts do too, but far less well.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.durations import duration_text
from foxrl.doubts import Doubt
from foxrl.market.events import BOOK, PRICE, SIZE, TRADE_HALF_TICKS, TRADE_LOTS, Events
from foxrl.market.pieces import is_tradable, pieces_of
from foxrl.market.records import BID
from foxrl.market.rows import ALPHA_INPUTS, Market
from foxrl.market.updates import Updates

# Rank correlations: with the mid's move over the column's own interval, and with anything else.
_SUSPECT, _IMPOSSIBLE = 0.4, 0.7
_STANDARD_ERRORS, _FEWEST_UPDATES = 3, 20
_LONGER = (2, 3, 5, 10, 20, 30, 50, 100, 200, 500)  # in intervals, and in rows
_MID, _TRADE_PRICE, _FLOW = "move of the mid", "move of the trades' price", "net buying"


class _Path(NamedTuple):
    """The market at some moments, in order."""

    ns: NDArray[Any]
    piece: NDArray[Any]  # within one, no moment is missing
    imbalance: NDArray[Any]
    levels: dict[str, NDArray[Any]]  # whose changes a column may know
    is_in_rows: bool = False  # its clock then counts rows

    def in_words(self, length: int) -> str:
        return (
            f"{length} row{'s' * (length > 1)}"
            if self.is_in_rows
            else duration_text(int(float(f"{length:.2g}")))
        )


class _Finding(NamedTuple):
    correlation: float
    what: str
    length: str


def look_ahead_doubts(market: Market, vouched_for: Collection[str]) -> Iterator[Doubt]:
    """The columns that are `vouched_for` are known to be stamped when they were known."""
    if not market.signals.updates or not len(market):
        return
    of_rows = _Path(
        market.row_ns, market.row_segment, market.feature("l1_imbalance"), {_MID: market.mid_ticks}
    )
    by_count = of_rows._replace(ns=np.arange(len(market)), is_in_rows=True)
    of_events = [_of_events(market)] if market.has_queues else []
    for name, updates in market.signals.updates.items():
        shortest_ns, usual_ns = updates.interval_ns(0.1), updates.interval_ns()
        own = [(updates, shortest_ns), (updates, usual_ns), (updates.with_repeats(shortest_ns), shortest_ns)]
        own = own if usual_ns else []
        suspect, at_rows = _IMPOSSIBLE if name in vouched_for else _SUSPECT, _at_rows(updates, market)
        tests = [(some, path, length_ns, suspect) for some, length_ns in own for path in of_events]
        tests += [(_at_rows(some, market), of_rows, length_ns, suspect) for some, length_ns in own]
        tests += [(at_rows, of_rows, times * usual_ns, _IMPOSSIBLE) for times in _LONGER if usual_ns]
        in_rows = updates._replace(ns=np.searchsorted(market.row_ns, updates.ns))
        tests += [(in_rows, by_count, rows, _IMPOSSIBLE) for rows in (1, *_LONGER)]
        if found := max((found for test in tests for found in _findings(*test)), default=None):
            yield _doubt("The alpha" if name == ALPHA_INPUTS[0] else f"The column {name}", found)


def _at_rows(updates: Updates, market: Market) -> Updates:
    """As a policy meets them. A move from the row before would hold what had already happened."""
    return updates._replace(ns=market.row_ns[np.searchsorted(market.row_ns[:-1], updates.ns)])


def _doubt(column: str, found: _Finding) -> Doubt:
    way_out = " If each value really was known at its stamp, say so with known_after=0."
    return Doubt(
        "look_ahead",
        f"{column} looks ahead: it has a correlation of {found.correlation:.2f} with the {found.what} over "
        f"the next {found.length}, beyond what the book showed. If it is stamped at each bar's open, give "
        "the bar's length in its known_after setting. If it is a label, leave it out."
        + way_out
        * (found.correlation < _IMPOSSIBLE),
    )


def _findings(updates: Updates, path: _Path, length_ns: int, suspect: float) -> Iterator[_Finding]:
    apart = np.unique(updates.ns // length_ns, return_index=True)[1]  # so that few of the moves overlap
    before, now, after = (
        (np.searchsorted(path.ns, updates.ns[apart] + shift_ns, "right") - 1)
        for shift_ns in (-length_ns, 0, length_ns)
    )
    goes_on = path.piece[now] == path.piece[np.minimum(after + 1, len(path.ns) - 1)]
    is_whole = (before >= 0) & (path.piece[before] == path.piece[now]) & goes_on & (after + 1 < len(path.ns))
    if is_whole.sum() < _FEWEST_UPDATES:
        return
    before, now, after, apart = (part[is_whole] for part in (before, now, after, apart))
    mid, column = path.levels[_MID], [updates.values[apart], updates.changes[apart]]
    # What anybody could see foretells a little, and a column may honestly repeat that.
    seen = [path.imbalance[now], mid[now], *(level[now] - level[before] for level in path.levels.values())]
    seen += [path.levels[_TRADE_PRICE][now] - mid[now]] if _TRADE_PRICE in path.levels else []
    inputs = np.column_stack([np.ones(len(now)), *map(_ranks, [*seen, *column])])
    margin = _STANDARD_ERRORS / np.sqrt(len(now) - inputs.shape[1])
    for what, level in path.levels.items():
        later = _ranks(level[after] - level[now])
        without, left = (_unexplained(later, some) for some in (inputs[:, : -len(column)], inputs))
        correlation = np.sqrt(max(1 - left / without, 0)) if without > 1e-9 * len(now) else 0
        if correlation > np.tanh(np.arctanh(suspect if what == _MID else _IMPOSSIBLE) + margin):
            yield _Finding(float(correlation), what, path.in_words(length_ns))


def _ranks(values: NDArray[Any]) -> NDArray[np.float64]:
    """From 0 to 1. Equal values share theirs."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[place] / len(values))


def _unexplained(target: NDArray[Any], inputs: NDArray[Any]) -> float:
    return float(np.square(target - inputs @ np.linalg.lstsq(inputs, target)[0]).sum())


def _of_events(market: Market) -> _Path:
    """Rows may be further apart than a bar is long, and they do not show the trades."""
    pieces = list(map(_columns, pieces_of(market, range(len(market)))))
    ns, imbalance, *levels = map(np.concatenate, zip(*pieces, strict=True))
    piece = np.repeat(np.arange(len(pieces)), [len(columns[0]) for columns in pieces])
    return _Path(ns, piece, imbalance, dict(zip((_MID, _TRADE_PRICE, _FLOW), levels, strict=True)))


def _columns(events: Events) -> list[NDArray[Any]]:
    top, lots = events.levels[events.events[:, BOOK], :, 0].astype(np.int64), events.events[:, TRADE_LOTS]
    mid, sizes = top[..., PRICE].mean(1), top[..., SIZE]
    last_trade = np.maximum.accumulate(np.arange(len(lots)) * (lots != 0))
    trade_price = np.where(last_trade > 0, events.events[last_trade, TRADE_HALF_TICKS] / 2, mid)
    columns = events.event_ns, sizes[:, BID] / sizes.sum(1).clip(1), mid, trade_price, lots.cumsum()
    return [column[is_tradable(top)] for column in columns]
