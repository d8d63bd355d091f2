"""Spans that follow the calendar: walk-forward folds of whole trading days, and spans that begin at dates."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import FoldDays, SplitSettings
from foxrl.errors import FoxrlError
from foxrl.market.records import utc
from foxrl.market.rows import Market
from foxrl.market.sessions import Sessions
from foxrl.market.splits import Splits, all_playable, spans_at, with_starts


class Fold(NamedTuple):
    splits: Splits
    test_days: NDArray[Any]  # the first row of each


def walk_forward(market: Market, horizon: int, latency_ns: int, count: int, days: FoldDays) -> list[Fold]:
    """The test spans follow one another, up to the end of the data."""
    first_rows = np.append(market.calendar.first_of_each_day(market.row_ns), len(market))
    held = len(first_rows) - 1
    test = days.test or max(1, held // (2 * count + 1))
    validation = days.validation or test
    needed = count * test + validation + (days.train or 1)
    if needed > held:
        raise FoxrlError(
            f"folds={count} needs {needed} trading days here, and {market.feed.name} has {held}. "
            f"{'Raise loader.events' if market.feed.synthetic else 'Give more days'}, "
            "or lower folds or fold_days."
        )
    folds = []
    for test_from in range(held - count * test, held, test):
        validation_from = test_from - validation
        train_from = validation_from - days.train if days.train else 0
        edges = first_rows[[train_from, validation_from, test_from, test_from + test]].tolist()
        spans = spans_at(edges, horizon, market.signals)
        if not all_playable(spans, market.stretches, horizon):
            raise FoxrlError(
                f"The fold that is tested from {market.calendar.day_of(int(market.row_ns[edges[2]]))} "
                f"has a span without an unbroken episode of horizon={horizon}, on rows whose alpha and "
                "features are known. Lower horizon, loader.snapshot_interval or folds, or raise fold_days."
            )
        splits = with_starts(market, spans, horizon, latency_ns)
        folds.append(Fold(splits, first_rows[test_from : test_from + test]))
    return folds


def split_by_date(market: Market, horizon: int, latency_ns: int, settings: SplitSettings) -> Splits:
    """At `validation_from` and `test_from`. With one, the spans on its other side keep their ratio."""
    name, count = market.feed.name, len(market)
    if not market.feed.has_times or not count:
        raise FoxrlError(f"{name} has no rows with times, so validation_from and test_from cannot split it.")
    dates = {"validation_from": settings.validation_from, "test_from": settings.test_from}
    times = {
        key: (market.instrument.sessions or Sessions()).time_of(moment)
        for key, moment in dates.items()
        if moment
    }
    typed = {key: f"{key}={moment.isoformat()}" for key, moment in dates.items() if moment}
    if len(times) > 1 and times["test_from"] <= times["validation_from"]:
        raise FoxrlError(
            f"{typed['test_from']} is not after {typed['validation_from']}. The test comes last."
        )
    for key, time_ns in times.items():
        if not market.row_ns[0] < time_ns <= market.row_ns[-1]:
            raise FoxrlError(
                f"{typed[key]} is outside the data: the rows of {name} run from {utc(market.row_ns[0])} to "
                f"{utc(market.row_ns[-1])}, and each span needs some."
            )
    rows = {key: int(np.searchsorted(market.row_ns, time_ns)) for key, time_ns in times.items()}
    validation, test = settings.validation_share, settings.test_share
    validation_from = rows.get("validation_from") or round(rows["test_from"] * (1 - validation / (1 - test)))
    test_from = rows.get("test_from") or count - round((count - validation_from) * test / (validation + test))
    spans = spans_at([0, validation_from, test_from, count], horizon, market.signals)
    for span, span_rows in zip(("training", "validation", "test"), spans, strict=True):
        if not all_playable([span_rows], market.stretches, horizon):
            raise FoxrlError(
                f"With {' and '.join(typed.values())}, the {span} span has {len(span_rows):,} rows, and no "
                f"unbroken episode of {horizon:,} steps. Move the dates, or lower horizon."
            )
    return with_starts(market, spans, horizon, latency_ns)
