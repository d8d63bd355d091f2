"""The tick by date and price, as the quotes show it.

Exchanges change a tick from one day to the next, and at round prices. So each day's quotes are sorted into
bands between round prices, and each band has a tick of its own.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.market.blocks import TRADE_LEVEL, BlockSlice
from foxrl.market.calendars import Calendar
from foxrl.market.events import MAX_TICKS
from foxrl.market.records import DEPTH

_ROUND_PRICES = np.outer(10 ** np.arange(4, 17), [10, 20, 25, 30, 50]).ravel()  # in 1e-9, from 0.0001 up
_QUOTES_A_BLOCK = 1024  # a sample is enough
_MOST_STRAYS = 0.1  # of a band's prices, and of its quotes
_FEW_PRICES, _MANY_PRICES = 10, 20
_LEAST_ODDS = 10  # against prices keeping to a coarser tick by chance
_NO_END = 2**31 - 1

Table = tuple[tuple[int, int], ...]  # from each price on, the tick. The first also holds below its price.


class PriceBand(NamedTuple):
    """Of one day."""

    day: int  # as an ordinal
    from_nano: int
    tick_nano: int
    prices: int  # how many different ones show that
    sets_unit: bool  # the best quotes lay in it. Stubs far from them say nothing of the tick.


class TickEvidence(NamedTuple):
    """What a book's quotes show of its instrument."""

    bands: Sequence[PriceBand]  # in order
    depth: int  # the levels that a side shows at most, on the day with the fewest

    @property
    def tick_nano(self) -> int:
        """The finest."""
        return math.gcd(*(band.tick_nano for band in self.bands if band.sets_unit))

    @classmethod
    def of(cls, slices: Iterable[BlockSlice], calendar: Calendar) -> "TickEvidence":
        days: dict[int, list[BlockSlice]] = {}
        for block_slice in slices:
            days.setdefault(calendar.day_of(block_slice.stats.first_ns).toordinal(), []).append(block_slice)
        bands, depths = [], []
        for day, parts in sorted(days.items()):
            prices, at_touch, depth = map(np.concatenate, zip(*map(_sample, parts), strict=True))
            if len(prices):
                bands += _bands(day, prices, at_touch)
                depths.append(int(depth.max()))
        return cls(bands, min(depths, default=DEPTH))


@dataclass(frozen=True)
class Ticks:
    """Prices and ticks are multiples of the finest tick. A day without a table has that of the day before."""

    by_day: Mapping[int, Table] = field(default_factory=dict)  # empty if the tick never varies

    @classmethod
    def of(cls, quotes: TickEvidence, unit_nano: int) -> "Ticks":
        """A band whose prices say too little has the tick of an earlier day, or of the day's main band."""
        known: dict[int, int] = {}
        tables: dict[int, Table] = {}
        for day, of_day in groupby(quotes.bands, lambda band: band.day):
            bands, table = list(of_day), dict[int, int]()
            main = max(bands, key=lambda band: (band.sets_unit, band.prices))
            for band in dict.fromkeys([main, *bands]):
                tick = math.lcm(band.tick_nano, unit_nano) // unit_nano
                start = min(-(-band.from_nano // unit_nano), MAX_TICKS)
                # Orders far from the touch gather at round prices, and a declared unit may be the true tick.
                is_traded = band is main or (band.sets_unit and band.prices >= _FEW_PRICES)
                is_likely = quotes.tick_nano == unit_nano and tick ** min(band.prices - 1, 4) >= _LEAST_ODDS
                if tick == 1 or (is_traded and is_likely) or band.prices >= _MANY_PRICES:
                    known[start] = tick
                table[start] = known.get(start) or next(iter(table.values()), 1)
            tables[day] = tuple(sorted(table.items()))
        return cls(tables if any(tick > 1 for table in tables.values() for _, tick in table) else {})

    @property
    def latest(self) -> Table:
        """For trading after the data: each band as it was last seen."""
        return tuple(sorted({start: tick for table in self.by_day.values() for start, tick in table}.items()))

    @cached_property
    def bands(self) -> NDArray[np.int32]:
        """[bands, 2] of `TickBand` in sim/core/book.h. The first stands for no table."""
        bands = [(_NO_END, 1)]
        for table in self._firsts:
            starts, ticks = zip(*table, strict=True)
            bands += zip([*starts[1:], _NO_END], ticks, strict=True)
        return np.array(bands, np.int32)

    def tables_on(self, days: NDArray[Any]) -> NDArray[Any]:
        """The place in `bands` at which each day's table begins."""
        firsts = np.array([self._firsts[table] for table in self.by_day.values()] or [0])
        return firsts[(np.searchsorted(list(self.by_day), days, "right") - 1).clip(0)]

    def at(self, tables: NDArray[Any], prices: NDArray[Any]) -> NDArray[Any]:
        """Reference: `tick_at` in sim/core/book.h."""
        while (is_above := prices >= self.bands[tables, 0]).any():
            tables = tables + is_above
        return self.bands[tables, 1]

    @cached_property
    def _firsts(self) -> dict[Table, int]:
        tables = list(dict.fromkeys(self.by_day.values()))
        return dict(zip(tables, np.cumsum([1, *map(len, tables)]).tolist(), strict=False))


def _sample(block_slice: BlockSlice) -> tuple[NDArray[Any], ...]:
    """Some quotes' prices, those of the best quotes, and the most levels."""
    changes = block_slice.read().changes
    levels = changes["level"].copy()
    is_quoted = (levels != TRADE_LEVEL) & (changes["lots"] > 0)
    depths = np.minimum(levels, levels - np.uint8(DEPTH))  # a bid's wraps around, which is faster than %
    some, best = (
        changes["price"][places[:: len(places) // _QUOTES_A_BLOCK + 1]]
        for places in map(np.flatnonzero, (is_quoted, is_quoted & (depths == 0)))
    )
    return np.concatenate([some, best]), best, (depths * is_quoted).max(initial=0, keepdims=True) + 1


def _bands(day: int, prices: NDArray[Any], at_touch: NDArray[Any]) -> list[PriceBand]:
    """Those that the best quotes lay in, and their neighbours."""
    prices, counts = np.unique(prices, return_counts=True)
    places, touched = (np.searchsorted(_ROUND_PRICES, each, "right") for each in (prices, at_touch))
    touched = np.unique(touched)
    is_sparse = np.isin(places, touched).sum() < _FEW_PRICES
    return [
        PriceBand(
            day,
            int(_ROUND_PRICES[place - 1]) if place else 0,
            _tick(prices[places == place], counts[places == place]),
            int((places == place).sum()),
            bool(is_sparse or place in touched),
        )
        for place in np.intersect1d(places, [touched - 1, touched, touched + 1])
    ]


def _tick(prices: NDArray[Any], counts: NDArray[Any]) -> int:
    """The coarsest that all but a few strays keep to."""
    for tick in np.unique(np.gcd(prices[1:], prices[:-1]))[::-1].tolist():
        is_stray = prices % tick != 0
        if max(is_stray.mean(), counts[is_stray].sum() / counts.sum()) <= _MOST_STRAYS:
            return int(tick)
    return int(np.gcd.reduce(np.abs(prices)))
