"""Spans that follow the calendar: walk-forward folds of whole trading days, and spans that begin at dates."""

from collections.abc import Mapping
from datetime import datetime, time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import FoldDays, SplitSettings
from foxrl.errors import FoxrlError
from foxrl.market.records import utc
from foxrl.market.rows import Market
from foxrl.market.sessions import Sessions
from foxrl.market.splits import Span, Splits, all_playable, spans_at, with_starts


class Fold(NamedTuple):
    splits: Splits
    test_days: NDArray[Any]  # the first row of each


def fold_edges(held: int, count: int, days: FoldDays, name: str, is_synthetic: bool) -> list[list[int]]:
    """For each fold, the days at which its three spans begin, and the day after it. `held` days are there."""
    test = days.test or max(1, held // (2 * count + 1))
    validation = days.validation or test
    needed = count * test + validation + (days.train or 1)
    if needed > held:
        raise FoxrlError(
            f"folds={count} needs {needed} trading days here, and {name} has {held}. "
            f"{'Raise loader.events' if is_synthetic else 'Give more days'}, or lower folds or fold_days."
        )
    return [
        [first - validation - days.train if days.train else 0, first - validation, first, first + test]
        for first in range(held - count * test, held, test)
    ]


def walk_forward(market: Market, horizon: int, latency_ns: int, count: int, days: FoldDays) -> list[Fold]:
    """The test spans follow one another, up to the end of the data."""
    first_rows, folds = np.append(market.calendar.first_of_each_day(market.row_ns), len(market)), []
    for day_edges in fold_edges(len(first_rows) - 1, count, days, market.feed.name, market.feed.synthetic):
        edges = first_rows[day_edges].tolist()
        spans = spans_at(edges, horizon, market.signals)
        if not all_playable(spans, market.stretches, horizon):
            raise FoxrlError(
                f"The fold that is tested from {market.calendar.day_of(int(market.row_ns[edges[2]]))} "
                f"has a span without an unbroken episode of horizon={horizon}, on rows whose alpha and "
                "features are known. Lower horizon, loader.snapshot_interval or folds, or raise fold_days."
            )
        splits = with_starts(market, spans, horizon, latency_ns)
        folds.append(Fold(splits, first_rows[slice(*day_edges[2:])]))
    return folds


def dates_of(settings: SplitSettings) -> dict[str, str]:
    """`validation_from` and `test_from`, as they were typed."""
    dates = {"validation_from": settings.validation_from, "test_from": settings.test_from}
    return {key: f"{key}={moment.isoformat()}" for key, moment in dates.items() if moment}


def times_of_dates(settings: SplitSettings, market: Market, name: str, ends_ns: Any) -> dict[str, int]:
    """In the market's zone. The data of that `name` lies between the two ends."""
    typed, sessions = dates_of(settings), market.instrument.sessions or Sessions()
    times = {key: sessions.time_of(getattr(settings, key)) for key in typed}
    if len(times) > 1 and times["test_from"] <= times["validation_from"]:
        raise FoxrlError(
            f"{typed['test_from']} is not after {typed['validation_from']}. The test comes last."
        )
    for key, time_ns in times.items():
        if not ends_ns[0] < time_ns <= ends_ns[1]:
            raise FoxrlError(
                f"{typed[key]} is outside the data: the rows of {name} run from {utc(ends_ns[0])} to "
                f"{utc(ends_ns[1])}, and each span needs some."
            )
    return times


def edges_beside(places: Mapping[str, int], count: int, settings: SplitSettings) -> tuple[int, int]:
    """Where validation and test begin. Beside one that is given, the other two spans keep their ratio."""
    validation, test = settings.validation_share, settings.test_share
    first = places.get("validation_from") or round(places["test_from"] * (1 - validation / (1 - test)))
    return first, places.get("test_from") or count - round((count - first) * test / (validation + test))


def split_by_date(market: Market, horizon: int, latency_ns: int, settings: SplitSettings) -> Splits:
    name, count, typed = market.feed.name, len(market), dates_of(settings)
    if not market.feed.has_times or not count:
        raise FoxrlError(f"{name} has no rows with times, so validation_from and test_from cannot split it.")
    times = times_of_dates(settings, market, name, market.row_ns[[0, -1]])
    rows = {key: int(np.searchsorted(market.row_ns, time_ns)) for key, time_ns in times.items()}
    validation_from, test_from = edges_beside(rows, count, settings)
    spans = spans_at([0, validation_from, test_from, count], horizon, market.signals)
    for span, span_rows in zip(("training", "validation", "test"), spans, strict=True):
        if not all_playable([span_rows], market.stretches, horizon):
            raise FoxrlError(
                f"With {' and '.join(typed.values())}, the {span} span has {len(span_rows):,} rows, and no "
                f"unbroken episode of {horizon:,} steps. Move the dates, or lower horizon."
            )
    return with_starts(market, spans, horizon, latency_ns)


class AllSeen(FoxrlError):
    def __init__(self, settings: SplitSettings) -> None:
        assert settings.seen_until
        super().__init__(
            f"seen_until={settings.seen_until.isoformat()} leaves no episode to test. Give later data."
        )


def without_seen(splits: Splits, market: Market, settings: SplitSettings) -> Splits:
    """Only the test is cut, so inputs keep the scales that they had in training. It may be left empty."""
    if not (last := settings.seen_until):
        return splits
    if not market.feed.has_times:
        raise FoxrlError(f"{market.feed.name} has no rows with times, so seen_until cannot split it.")
    sessions, (rows, starts) = market.instrument.sessions or Sessions(), splits.test
    if isinstance(last, datetime):
        unseen_ns = sessions.time_of(last) + 1
    else:  # by the trading day and by the date, whichever ends later
        unseen_ns = max(
            market.calendar.end_of(last), sessions.time_of(datetime.combine(last, time.max)) + 1000
        )
    first = min(max(int(np.searchsorted(market.row_ns, unseen_ns)), rows.start), rows.stop)
    return splits._replace(test=Span(range(first, rows.stop), starts[starts >= first]))
