"""The market's events around some orders of a log."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.calibration.order_log import LoggedOrder
from foxrl.market.events import BOOK, EXECUTIONS, PRICE, REMOVALS_END, SIZE, TRADE_LOTS, Events
from foxrl.market.pieces import is_tradable
from foxrl.market.records import ASK, BID, NANO
from foxrl.market.rows import Market

LONGEST_DELAY_NS, MARKOUT_NS = NANO, 10 * NANO
_EVENTS_AT_ONCE = 500_000


class Stretch:
    """`events` may be changed in place, while an order is taken out of them."""

    def __init__(self, events: Events) -> None:
        self.events, self.ns = events, events.event_ns
        self.books, self.trade_lots = events.events[:, BOOK], events.events[:, TRADE_LOTS]
        self.books.clip(0, out=self.books)
        self.book_events = np.flatnonzero(self.trade_lots == 0)
        tops = events.levels[:, :, 0]
        is_sound = is_tradable(tops)
        last_sound = np.maximum.accumulate(np.where(is_sound, np.arange(len(tops)), is_sound.argmax()))
        self._touches = tops[last_sound, :, PRICE].astype(np.int64)

    def at(self, times_ns: Any) -> Any:
        """The last event at or before each."""
        return np.maximum(self.ns.searchsorted(times_ns, "right") - 1, 0)

    def touch(self, events: Any) -> NDArray[Any]:
        """[..., bid or ask], of the last tradable book."""
        return self._touches[self.books[events]]

    def sizes(self, order: LoggedOrder, books: slice) -> NDArray[Any]:
        """At its price."""
        levels = self.events.levels[books, BID if order.side > 0 else ASK]
        return (levels[..., SIZE] * (levels[..., PRICE] == order.price)).sum(1)

    def removals_between(self, order: LoggedOrder, first_ns: int, last_ns: int) -> NDArray[Any]:
        """Those from its level, of orders that joined it in that time. They are in order of joining."""
        in_order, levels, joined_ns = self._by_level
        level = 2 * (order.price or 0) + (order.side > 0)
        first, stop = levels.searchsorted([level, level + 1])
        early, late = first + joined_ns[first:stop].searchsorted([first_ns, last_ns + 1])
        return in_order[early:late]

    @cached_property
    def next_events(self) -> NDArray[Any]:
        """For each removal."""
        return self.events.queue_news[:, REMOVALS_END].searchsorted(
            np.arange(len(self.events.removals)), "right"
        )

    @cached_property
    def are_executions(self) -> NDArray[np.bool_]:
        """For each removal."""
        news = self.events.queue_news[self.next_events - 1]
        return np.arange(len(news)) < news[:, REMOVALS_END] + news[:, EXECUTIONS]

    @cached_property
    def _by_level(self) -> tuple[NDArray[Any], ...]:
        removals = self.events.removals
        levels = 2 * removals["price"].astype(np.int64) + (removals["lots"] > 0)
        in_order = np.lexsort((self.next_events - removals["age"], removals["joined_ns"], levels))
        return in_order, levels[in_order], removals["joined_ns"][in_order]


def session_ends(market: Market, times_ns: NDArray[Any]) -> NDArray[Any]:
    """Of the session that holds each time, or zero where the data has none."""
    segments, sessions = market.segments, market.segment_session
    own = sessions[(segments["first_ns"].searchsorted(times_ns, "right") - 1).clip(0)]
    end_ns = segments["last_ns"][sessions.searchsorted(own, "right") - 1]
    return np.where((segments["first_ns"][0] <= times_ns) & (times_ns <= end_ns), end_ns, 0)


def stretches_for(
    market: Market, orders: Sequence[LoggedOrder], ends_ns: NDArray[Any]
) -> Iterator[tuple[Stretch, list[int]]]:
    """Each with the places of its orders, which are in order of time."""
    events = np.concatenate([[0], market.row_event, market.segments["last_event"][-1:]])
    sent_ns = np.array([order.sent_ns for order in orders])
    first = events[market.row_ns.searchsorted(sent_ns - LONGEST_DELAY_NS)]
    last = events[market.row_ns.searchsorted(ends_ns + LONGEST_DELAY_NS + MARKOUT_NS, "right") + 1]
    for _, group in groupby(range(len(orders)), lambda place: first[place] // _EVENTS_AT_ONCE):
        places = list(group)
        yield Stretch(market.books.unpack([range(first[places[0]], last[places].max() + 1)])), places
