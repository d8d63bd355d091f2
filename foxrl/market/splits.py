"""Training, validation and test spans, forward in time, and where episodes may start in them."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.features import WINDOW_ROWS
from foxrl.market.rows import Market, row_segments


class Span(NamedTuple):
    rows: range
    starts: NDArray[Any]  # every row at which a whole episode can start

    def spread_starts(self, most: int) -> NDArray[Any]:
        """All starts, or `most` of them at even steps."""
        count = len(self.starts)
        return self.starts[np.linspace(0, count - 1, min(most, count)).round().astype(np.int64)]


class Splits(NamedTuple):
    train: Span
    validation: Span
    test: Span


def split_market(market: Market, horizon: int, shares: tuple[float, float], latency_ns: int) -> Splits:
    """`shares` are those of validation and test."""
    spans = _spans(market.row_segment, horizon, shares)
    if not _all_playable(spans):
        raise FoxrlError(_too_few_rows(market, horizon, shares))
    # The order that closes an episode must not meet a book of the next span.
    arrivals = market.arrivals(latency_ns)
    for index, later in enumerate(spans[1:]):
        rows, starts = spans[index]
        spans[index] = Span(rows, starts[arrivals[starts + horizon] < market.row_event[later.rows.start]])
    if not _all_playable(spans):
        raise FoxrlError(f"latency_us={latency_ns / 1000:g} outlasts a whole span of the data. Lower it.")
    return Splits(*spans)


def _spans(row_segment: NDArray[Any], horizon: int, shares: tuple[float, float]) -> list[Span]:
    count = len(row_segment)
    test_from = count - round(count * shares[1])
    validation_from = test_from - round(count * shares[0])
    gap = horizon + WINDOW_ROWS  # taken from the earlier span, so the test span is the same for any horizon
    spans = []
    for rows in (
        range(validation_from - gap),
        range(validation_from, test_from - gap),
        range(test_from, count),
    ):
        starts = np.arange(rows.start, rows.stop - horizon)
        spans.append(Span(rows, starts[row_segment[starts] == row_segment[starts + horizon]]))
    return spans


def _all_playable(spans: list[Span]) -> bool:
    return all(len(span.starts) for span in spans)


def _too_few_rows(market: Market, horizon: int, shares: tuple[float, float]) -> str:
    interval = market.feed.snapshot_interval

    def fits(horizon: int, interval: int) -> bool:
        return _all_playable(_spans(row_segments(market.segment_books, interval), horizon, shares))

    longest = bisect_left(range(1, min(horizon, len(market))), True, key=lambda h: not fits(h, interval))
    highest = min(interval - 1, int(market.segment_books.max()) // horizon)
    coarsest = bisect_left(range(1, highest + 1), True, key=lambda i: not fits(horizon, i))
    fitting = [f"horizon={longest}"] * (longest > 0) + [f"loader.snapshot_interval={coarsest}"] * (
        coarsest > 0
    )
    if not fitting and fits(1, 1):
        fitting = ["horizon=1 loader.snapshot_interval=1"]
    way_out = (
        f"These would fit: {', or '.join(fitting)}. Go lower still for a conclusive verdict, which needs "
        "a test span of ten horizons."
        if fitting
        else "No settings would fit: give it more data."
    )
    return (
        f"Too few rows for horizon={horizon}: {market.feed.name} gives {len(market):,} rows at "
        f"loader.snapshot_interval={interval}, and the training, validation and test spans must each hold an "
        f"unbroken episode. {way_out}"
    )
