"""Walk-forward folds of whole trading days."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import FoldDays
from foxrl.errors import FoxrlError
from foxrl.market.blocks import HOUR_NS
from foxrl.market.dataset.sessions import trading_day
from foxrl.market.rows import Market
from foxrl.market.splits import Splits, all_playable, spans_at, with_starts

_STUB_SHARE = 0.1  # of the median day's rows


class Fold(NamedTuple):
    splits: Splits
    test_days: NDArray[Any]  # the first row of each


def walk_forward(market: Market, horizon: int, latency_ns: int, count: int, days: FoldDays) -> list[Fold]:
    """The test spans follow one another, up to the end of the data."""
    first_rows = _days(market)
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
        if not all_playable(spans, market.segment_rows(range(len(market))), horizon):
            raise FoxrlError(
                f"The fold that is tested from {trading_day(int(market.row_ns[edges[2]]))} has a span "
                f"without an unbroken episode of horizon={horizon}, on rows whose alpha and features "
                "are known. Lower horizon, loader.snapshot_interval or folds, or raise fold_days."
            )
        splits = with_starts(market, spans, horizon, latency_ns)
        folds.append(Fold(splits, first_rows[test_from : test_from + test]))
    return folds


def _days(market: Market) -> NDArray[Any]:
    """The first row of each day, and then the end. A stub, like an evening's tail, joins the day before."""
    hours, first_of_hour = np.unique(market.row_ns // HOUR_NS, return_index=True)
    days = [trading_day(hour * HOUR_NS).toordinal() for hour in hours.tolist()]
    first_rows = first_of_hour[np.unique(days, return_index=True)[1]]
    rows = np.diff(first_rows, append=len(market))
    whole = first_rows[rows >= _STUB_SHARE * np.median(rows)] if len(rows) else first_rows
    return np.concatenate([[0], whole[1:], [len(market)]])
