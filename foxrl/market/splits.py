"""Training, validation and test spans, forward in time, and where episodes may start in them."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.durations import duration_ns, duration_text, is_duration
from foxrl.errors import FoxrlError
from foxrl.market.rows import Market, Signals
from foxrl.market.sampling import WINDOW_ROWS, rows_in


def evenly_spaced(starts: NDArray[Any], most: int) -> NDArray[Any]:
    """All of them, or `most` at even steps."""
    return starts[np.linspace(0, len(starts) - 1, min(most, len(starts))).round().astype(np.int64)]


class Span(NamedTuple):
    rows: range
    starts: NDArray[Any]  # every row at which a whole episode can start

    def spread_starts(self, most: int) -> NDArray[Any]:
        return evenly_spaced(self.starts, most)


class Splits(NamedTuple):
    train: Span
    validation: Span
    test: Span


def split_market(market: Market, horizon: int, shares: tuple[float, float], latency_ns: int) -> Splits:
    """`shares` are those of validation and test."""
    stretches, signals = market.stretches, market.signals
    spans = _spans(len(market), horizon, shares, signals)
    if not all_playable(spans, stretches, horizon):
        spans = _spans_of_sessions(market, horizon, shares) or spans
    if not all_playable(spans, stretches, horizon):
        if all_playable(_spans(len(market), horizon, shares, Signals()), stretches, horizon):
            raise FoxrlError(
                f"The alpha and features are known from row {signals.first_row:,} of {len(market):,}, with "
                f"labels of {signals.label_horizon:,} rows, which leaves a span without an episode. Give "
                "values that begin earlier, or choose later days."
            )
        raise FoxrlError(_too_few_rows(market, horizon, shares))
    return with_starts(market, spans, horizon, latency_ns)


def with_starts(market: Market, spans: list[range], horizon: int, latency_ns: int) -> Splits:
    splits = splits_of(market, spans, horizon, latency_ns)
    if not all(len(span.starts) for span in splits):
        raise FoxrlError(f"latency_us={latency_ns / 1000:g} outlasts a whole span of the data. Lower it.")
    return splits


def splits_of(market: Market, spans: list[range], horizon: int, latency_ns: int) -> Splits:
    """Any of them may hold no episode."""
    splits = []
    for rows, later in zip(spans, [*spans[1:], None], strict=True):
        stop = rows.stop
        if later and latency_ns:
            # The order that closes an episode must not meet a book of the next span.
            in_reach = np.searchsorted(market.row_ns, market.row_ns[later.start] - latency_ns)
            same_session = np.searchsorted(market.row_session, market.row_session[later.start])
            stop = min(stop, int(max(in_reach, same_session)))
        splits.append(Span(rows, span_of(market, range(rows.start, stop), horizon).starts))
    return Splits(*splits)


def span_of(market: Market, rows: range, horizon: int) -> Span:
    first, stops = _starts(rows, market.stretches, horizon)
    return Span(rows, np.concatenate([np.arange(0), *map(np.arange, first, stops)]))


def stretch_rows(market: Market, rows: range) -> NDArray[Any]:
    """How many of these rows each stretch holds."""
    return np.diff(market.stretches.clip(rows.start, rows.stop)).ravel().clip(min=0)


def count_episodes(unbroken_rows: NDArray[Any], horizon: int) -> dict[str, int]:
    """In runs of so many rows: how many fit end to end, and at how many rows one can start."""
    steps = np.maximum(unbroken_rows - 1, 0)
    return {
        "episodes": int((steps // horizon).sum()),
        "episode_starts": int(np.maximum(unbroken_rows - horizon, 0).sum()),
    }


def _spans(count: int, horizon: int, shares: tuple[float, float], signals: Signals) -> list[range]:
    test_from = count - round(count * shares[1])
    return spans_at([0, test_from - round(count * shares[0]), test_from, count], horizon, signals)


def _spans_of_sessions(market: Market, horizon: int, shares: tuple[float, float]) -> list[range] | None:
    """As shares of the rows at which the exchange is open. A single day's evening can fill a whole span."""
    sessions = market.instrument.sessions
    rows = span_of(market, range(len(market)), 0).starts
    if not (sessions and sessions.exchange and len(rows)):
        return None
    cuts = rows[(len(rows) * (1 - np.array([sum(shares), shares[1]]))).astype(int)].tolist()
    return spans_at([0, *cuts, len(market)], horizon, market.signals)


def spans_at(edges: list[int], horizon: int, signals: Signals) -> list[range]:
    first, validation_from, test_from, stop = edges
    # Taken from the earlier span, so the test span is the same for any horizon and alpha.
    gap = horizon + WINDOW_ROWS + signals.label_horizon
    return [
        range(max(first, signals.first_row), validation_from - gap),
        range(validation_from, test_from - gap),
        range(test_from, stop),
    ]


def _starts(rows: range, stretches: NDArray[Any], horizon: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first and the stop of the starts in each stretch that has any."""
    first, stops = np.maximum(stretches[:, 0], rows.start), np.minimum(stretches[:, 1], rows.stop) - horizon
    return first[first < stops], stops[first < stops]


def all_playable(spans: list[range], stretches: NDArray[Any], horizon: int) -> bool:
    return all(len(_starts(rows, stretches, horizon)[0]) for rows in spans)


def _settings_that_fit(market: Market, horizon: int, shares: tuple[float, float]) -> list[str]:
    def fits(horizon: int, stretches: NDArray[Any], rows: int) -> bool:
        return all_playable(_spans(rows, horizon, shares, Signals()), stretches, horizon)

    def fits_at(horizon: int, interval: int) -> bool:
        rows = np.bincount(market.segment_session, rows_in(market.segments, interval)).astype(np.int64)
        return fits(horizon, np.column_stack([rows.cumsum() - rows, rows.cumsum()]), rows.sum())

    interval, shorter = market.feed.snapshot_interval, range(1, min(horizon, len(market)))
    longest = bisect_left(shorter, True, key=lambda steps: not fits(steps, market.stretches, len(market)))
    if not isinstance(interval, int):
        return [f"horizon={duration_text(longest * duration_ns(interval))}"] if longest else []
    finer = range(1, min(interval - 1, int(market.segments["books"].sum()) // horizon) + 1)
    coarsest = bisect_left(finer, True, key=lambda books: not fits_at(horizon, books))
    fitting = [f"horizon={longest}"] * (longest > 0) + [f"loader.snapshot_interval={coarsest}"] * (
        coarsest > 0
    )
    return fitting or ["horizon=1 loader.snapshot_interval=1"] * fits_at(1, 1)


def _too_few_rows(market: Market, horizon: int, shares: tuple[float, float]) -> str:
    interval, fitting = market.feed.snapshot_interval, _settings_that_fit(market, horizon, shares)
    way_out = (
        f"These would fit: {', or '.join(fitting)}. Go lower still for a conclusive verdict, which needs "
        "a test span of ten horizons."
        if fitting
        else "Lower loader.snapshot_interval, or give it more data."
        if is_duration(interval)
        else "No settings would fit: give it more data."
    )
    sessions, open_rows = market.instrument.sessions, stretch_rows(market, range(len(market))).sum()
    if sessions and sessions.exchange and 2 * open_rows < len(market):
        way_out = (
            f"The exchange ({sessions.exchange.code}) is open for only {open_rows:,} of them. For other "
            f"hours, set loader.hours or loader.calendar. {way_out}"
        )
    at_interval = f" at loader.snapshot_interval={interval}" * (interval != 1)
    return (
        f"Too few rows for horizon={horizon}: {market.feed.name} gives {len(market):,} rows{at_interval}, "
        f"and the training, validation and test spans must each hold an unbroken episode. {way_out}"
    )
