"""Spans that begin at `validation_from` and `test_from`."""

import numpy as np

from foxrl.config.schema import SplitSettings
from foxrl.errors import FoxrlError
from foxrl.market.records import utc
from foxrl.market.rows import Market
from foxrl.market.sessions import Sessions
from foxrl.market.splits import Splits, all_playable, spans_at, with_starts


def split_by_date(market: Market, horizon: int, latency_ns: int, settings: SplitSettings) -> Splits:
    """With one date, the two spans on its other side keep the ratio of their shares."""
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
