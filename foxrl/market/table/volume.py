"""Trades from the volume or turnover in each snapshot, which do not say where it traded."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.formats.streams import BadFile
from foxrl.market.records import ASK, BID, NANO
from foxrl.market.table.lots import DOWN, Lots
from foxrl.market.table.parsing import Rows, chosen, joined
from foxrl.market.table.trades import Trades

_MOST_APART_NS = 60 * NANO  # after a longer pause, the last book says nothing of the trades
_FEWEST_CHECKED, _MOST_OFF = 20, 1.5


class SnapshotVolume:
    """Of one instrument. What cannot be placed is one trade without a side, which fills nothing."""

    def __init__(self, path: Path, lots: Lots, multiplier: float) -> None:
        self._path, self._lots, self._multiplier = path, lots, multiplier
        self._last: Rows | None = None
        self._totals: dict[str, float] = {}
        self._tick = 0

    def trades(self, rows: Rows, lots: NDArray[np.int64]) -> Trades:
        """Those before each of these snapshots, whose sizes are `lots`."""
        now = {"ns": rows["ns"], "price": rows["price"], "lots": lots}
        both = joined([self._last or chosen(now, slice(1)), now])
        is_near = np.diff(both["ns"]) <= _MOST_APART_NS
        is_near[0] &= self._last is not None
        before, self._last = chosen(both, slice(-1)), chosen(now, [-1])
        (bid, ask), is_quoted = before["price"][0], before["lots"][0] > 0
        is_near &= ~is_quoted.all(0) | (bid < ask)
        price = np.where(is_quoted.any(0), _mid(before), _mid(now))
        price = np.where(is_near, price, np.where(lots[0].any(0), _mid(now), price))

        volume, turnover = self._amounts(rows, "volume"), self._amounts(rows, "turnover")
        if volume is None:
            volume = turnover * NANO / self._multiplier / np.where(price > 0, price, np.inf)
            turnover = None
        traded = self._lots.about(volume, DOWN * self._lots.is_rounding)
        placed, found = np.zeros(len(traded)), []
        is_open = is_near & (traded > 0)
        if turnover is not None:
            mean = turnover * NANO / self._multiplier / np.where(traded > 0, volume, np.inf)
            self._check(mean[is_open], price[is_open])
            self._tick = int(np.gcd.reduce(np.unique(before["price"][0][is_quoted]), initial=self._tick))
            # In a wider spread, the same mean could come from trades that never met a quote.
            at = np.flatnonzero(is_open & is_quoted.all(0) & (ask - bid == self._tick) & (mean > 0))
            bought = np.rint(traded[at] * ((mean[at] - bid[at]) / max(self._tick, 1)).clip(0, 1))
            found += [(at, bid[at], traded[at] - bought, -1), (at, ask[at], bought, 1)]
            is_open[at] = False
        found += _within_losses(before, now, np.flatnonzero(is_open), traded)
        for at, _, amounts, _ in found:
            placed[at] += amounts
        found.append((np.arange(len(traded)), price.astype(np.int64), traded - placed, 0))
        at, prices, amounts, sides = map(
            np.concatenate, zip(*(np.broadcast_arrays(*each) for each in found), strict=True)
        )
        kept = np.flatnonzero(amounts > 0)
        kept = kept[np.argsort(at[kept], kind="stable")]
        return Trades(rows["ns"][at[kept]], prices[kept], amounts[kept].astype(np.int64), sides[kept])

    def _amounts(self, rows: Rows, key: str) -> Any:
        """Since the row before. A running total's first value, and one that falls, only set the base."""
        if key in rows:
            return np.nan_to_num(rows[key])
        if (totals := rows.get(f"total_{key}")) is None:
            return None
        totals = np.append(self._totals.get(key, np.nan), totals)
        totals = totals[np.maximum.accumulate(np.arange(len(totals)) * ~np.isnan(totals))]
        self._totals[key] = totals[-1]
        return np.nan_to_num(np.diff(totals)).clip(0)

    def _check(self, means: NDArray[np.float64], mids: NDArray[np.float64]) -> None:
        if len(means) >= _FEWEST_CHECKED and (mids > 0).all():
            ratio = float(np.median(means / mids))
            if not 1 / _MOST_OFF < ratio < _MOST_OFF:
                raise BadFile(
                    self._path,
                    f"has a turnover of {ratio * self._multiplier:.3g} times price x volume. If that is the "
                    "contract's size, give it as loader.multiplier. Otherwise check those columns.",
                )


def _mid(books: Rows) -> NDArray[np.float64]:
    """Or the only quote."""
    is_quoted = books["lots"][0] > 0
    return np.asarray((books["price"][0] * is_quoted).sum(0, np.float64) / is_quoted.sum(0).clip(1))


def _within_losses(before: Rows, after: Rows, at: NDArray[Any], traded: NDArray[Any]) -> list[Any]:
    """At each best quote, no more than it is seen to lose.

    A loss may as well be a cancel. So a side gets only the volume that the other side's losses cannot hold,
    and a level that is gone gets all of its size or none. Trades behind the best quote would fill every order
    at it, and on thinned data they flatter.
    """
    prices, lots = (before[name].take(at, -1) for name in ("price", "lots"))
    best, left = (after[name][0].take(at, -1) for name in ("price", "lots"))
    is_gone = np.stack([prices[:, BID] > best[BID], prices[:, ASK] < best[ASK]], 1)
    lost = (lots * is_gone + (lots - left).clip(0) * (prices == best)) * (left > 0)
    taken = np.minimum(lost[0], (traded[at] - lost.sum(0)[::-1]).clip(0))
    taken *= ~is_gone[0] | (taken == lost[0])
    return [(at, prices[0, BID], taken[BID], -1), (at, prices[0, ASK], taken[ASK], 1)]
