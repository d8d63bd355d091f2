"""Walk-forward folds of whole trading days."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import FoldDays
from foxrl.errors import FoxrlError
from foxrl.market.rows import Market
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
