"""Thins a tape to decision rows, in segments that no episode may leave."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.events import TRADE_LOTS, Events, read_events, tradable
from foxrl.market.features import Features, compute_features
from foxrl.market.records import NANO
from foxrl.slots import Feed

HALT_NS = NANO  # books that stay untradable for longer are a halt


@dataclass(frozen=True)
class Market:
    feed: Feed
    events: Events
    segment_books: NDArray[Any]  # [segments]: how many tradable books each holds
    segment_last_event: NDArray[Any]  # [segments]
    row_book: NDArray[Any]
    row_event: NDArray[Any]
    row_segment: NDArray[Any]
    features: Features

    def __len__(self) -> int:
        return len(self.row_book)

    @property
    def row_ns(self) -> NDArray[np.int64]:
        return self.events.book_ns[self.row_book]

    @property
    def touch(self) -> NDArray[np.int32]:
        """[rows, side, 2]: the price and size of the best quotes."""
        return self.events.levels[self.row_book, :, 0]

    def arrivals(self, latency_ns: int) -> NDArray[Any]:
        """For each row, the last event before an order sent at that row reaches the exchange."""
        if latency_ns == 0:  # later events may share the row's timestamp
            return self.row_event
        reached = np.searchsorted(self.events.event_ns, self.row_ns + latency_ns, side="right") - 1
        return np.minimum(reached, self.segment_last_event[self.row_segment])


def row_segments(segment_books: NDArray[Any], interval: int) -> NDArray[Any]:
    """The segment of each row. A segment's first book is only the reference for its first row."""
    return np.repeat(np.arange(len(segment_books)), (segment_books - 1) // interval)


def build_market(feed: Feed) -> Market:
    events = read_events(feed.chunks, feed.tick_nano)
    books = np.flatnonzero(tradable(events.levels))
    if not len(books):
        raise FoxrlError(f"Every book of {feed.name} is one-sided, crossed or locked. Choose other data.")
    segment_first = _segment_starts(events, books, round(feed.max_gap_s * NANO))
    segment_books = np.diff(segment_first, append=len(books))

    interval = feed.snapshot_interval
    row_segment = row_segments(segment_books, interval)
    place_in_segment = np.arange(len(row_segment)) - np.searchsorted(row_segment, row_segment)
    first = segment_first[row_segment]
    rows = first + (place_in_segment + 1) * interval

    book_event = np.flatnonzero(events.events[:, TRADE_LOTS] == 0)
    alpha_logit = _alpha(feed, events.book_ns[books[rows]])
    return Market(
        feed=feed,
        events=events,
        segment_books=segment_books,
        segment_last_event=book_event[books[segment_first + segment_books - 1]],
        row_book=books[rows],
        row_event=book_event[books[rows]],
        row_segment=row_segment,
        features=compute_features(events, books, rows, first, interval, alpha_logit),
    )


def _segment_starts(events: Events, books: NDArray[Any], max_gap_ns: int) -> NDArray[Any]:
    before, after = books[:-1], books[1:]
    gap = events.book_ns[after] - events.book_ns[before] > max_gap_ns
    halt = events.book_ns[after] - events.book_ns[before + 1] > HALT_NS
    roll = events.instrument_id[after] != events.instrument_id[before]
    return np.flatnonzero(np.concatenate([[True], gap | halt | roll]))


def _alpha(feed: Feed, row_ns: NDArray[np.int64]) -> NDArray[Any]:
    if feed.alpha is None:
        return np.zeros(len(row_ns))
    logits = np.asarray(feed.alpha(row_ns), np.float64)
    if logits.shape != row_ns.shape or not np.isfinite(logits).all():
        raise FoxrlError(f"The alpha of {feed.name} must give one finite logit for each row time.")
    return logits
