"""The times at which the spans of several instruments begin.

Stocks move together, so one stock's training days would give away another's test. All are cut at once.
"""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import SplitSettings
from foxrl.errors import FoxrlError
from foxrl.market.folds import edges_beside, fold_edges, times_of_dates
from foxrl.market.records import END_OF_TIME_NS
from foxrl.market.rows import Market
from foxrl.market.splits import Splits, evenly_spaced, spans_at, splits_of

_FEWEST_DAYS = 5  # to be split between days
_TIMES_A_MARKET = 10_000


class Cuts(NamedTuple):
    train_ns: int
    validation_ns: int
    test_ns: int
    end_ns: int = END_OF_TIME_NS

    def split(self, market: Market, horizon: int, latency_ns: int) -> Splits:
        """A span holds no episode where the instrument has none."""
        edges = np.searchsorted(market.row_ns, self).clip(market.signals.first_row).tolist()
        spans = [
            range(rows.start, max(rows.stop, rows.start)) for rows in spans_at(edges, horizon, market.signals)
        ]
        return splits_of(market, spans, horizon, latency_ns)


def day_starts(markets: Sequence[Market], rows: Sequence[range]) -> NDArray[np.int64]:
    """Of the days on which any of them has such rows, by the calendar of the first."""
    calendar, days = markets[0].calendar, set[int]()
    for market, own in zip(markets, rows, strict=True):
        times = market.row_ns[own.start : own.stop]
        days.update(calendar.days_of(times[calendar.first_of_each_day(times)]).tolist() if own else ())
    return np.array([calendar.end_of(date.fromordinal(day - 1)) for day in sorted(days)], np.int64)


def row_times(markets: Sequence[Market], rows: Sequence[range]) -> NDArray[np.int64]:
    """A sample of them all, in order."""
    times = (market.row_ns[own.start : own.stop] for market, own in zip(markets, rows, strict=True))
    return np.sort(np.concatenate([evenly_spaced(each, _TIMES_A_MARKET) for each in times]))


def shared_cuts(markets: Sequence[Market], settings: SplitSettings) -> Cuts:
    """The shares are of the days on which any of them trades. Without `fold`, it is the last."""
    for market in markets:
        if not market.feed.has_times or not len(market):
            raise FoxrlError(f"{market.feed.name} has no rows with times, so it cannot be split by date.")
    everything, name = [range(len(market)) for market in markets], "the instruments' data"
    days, times = day_starts(markets, everything), row_times(markets, everything)
    if settings.folds:
        folds = fold_edges(len(days), settings.folds, settings.fold_days, name, is_synthetic=False)
        return Cuts(
            *np.append(days, END_OF_TIME_NS)[folds[-1 if settings.fold is None else settings.fold]].tolist()
        )
    marks: NDArray[Any] = days if len(days) >= _FEWEST_DAYS else times
    given = times_of_dates(settings, markets[0], name, times[[0, -1]])
    if given:
        places = {key: int(np.searchsorted(marks, time_ns)) for key, time_ns in given.items()}
        edges = edges_beside(places, len(marks), settings)
    else:
        shares = settings.validation_share, settings.test_share
        validation, test = (math.ceil(round(share * len(marks), 9)) for share in shares)
        edges = len(marks) - test - validation, len(marks) - test
    usual = marks.take(edges, mode="clip").tolist()
    return Cuts(0, given.get("validation_from", usual[0]), given.get("test_from", usual[1]))
