"""The simulator reads unpacked market data. A month does not fit, so each batch gets its own part."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from foxrl.config.durations import is_duration
from foxrl.config.schema import Costs
from foxrl.cores import workers_limited_to
from foxrl.market.events import (
    BOOK,
    BYTES_AN_EVENT,
    PRICE,
    REMOVAL,
    REMOVALS_END,
    TRADE_LOTS,
    Books,
    Events,
    PackedBooks,
)
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.sim.core.library import DECLARED, call
from foxrl.sim.latency import due_times_ns

WINDOW_BYTES, _WINDOWS_KEPT_WHOLE = 1 << 28, 4
ACCOUNT, PARENT, ROW = map(DECLARED.struct, ("Account", "Parent", "Row"))
ORDER_DEPTHS, NEVER, _MOST_IN_FLIGHT = map(DECLARED.constant, ("ORDER_DEPTHS", "NEVER", "MOST_IN_FLIGHT"))

FillAges = Callable[[NDArray[Any]], NDArray[np.int8]]  # rows to their part of `MarketData.fill_ages`


class MarketData(NamedTuple):
    """`MarketData` of core/book.h."""

    levels: NDArray[np.int32]
    events: NDArray[np.int32]
    rows: NDArray[Any]  # of ROW
    features: NDArray[np.float32]
    fill_ages: NDArray[np.int8]
    event_ns: NDArray[np.int64]
    row_ns: NDArray[np.int64]
    due_ns: NDArray[np.int64]
    row_volume: NDArray[np.int64]
    removals: NDArray[Any]  # of REMOVAL
    queue_news: NDArray[np.int32]
    tick_bands: NDArray[np.int32]


def volume_so_far(events: NDArray[np.int32], row_events: Any, weights: Any = 1) -> NDArray[Any]:
    """At each row, the lots that others have traded, each times its event's weight.

    Trades without a side do not count, since they never fill us.
    """
    so_far: NDArray[Any] = (np.abs(events[:, TRADE_LOTS].astype(np.int64)) * weights).cumsum()[row_events]
    return so_far


def arrivals(event_ns: NDArray[np.int64], seen: NDArray[Any], due_ns: NDArray[Any]) -> NDArray[Any]:
    """The last event that an order meets, if it is sent after the event `seen` and arrives at `due_ns`."""
    is_at_once = due_ns == event_ns[seen]  # it does not meet later events that share the time
    return np.where(is_at_once, seen, np.searchsorted(event_ns, due_ns, side="right") - 1)


def first_row_after(
    row_event: NDArray[Any], row_ns: NDArray[Any], arrival: NDArray[Any], due_ns: NDArray[Any]
) -> NDArray[Any]:
    """The first decision that knows of each order. One that meets a row's own moment comes after that row."""
    return np.minimum(np.searchsorted(row_event, arrival, "right"), np.searchsorted(row_ns, due_ns, "right"))


def rows_at(events: Events | MarketData, seen: NDArray[Any], arrival: NDArray[Any]) -> NDArray[Any]:
    """Of decisions after the events `seen`, without their flight and confidence."""
    rows = np.zeros(len(seen), ROW)
    rows["event"], rows["book"] = seen, events.events[seen, BOOK]
    rows["arrival"], rows["arrival_book"] = arrival, events.events[arrival, BOOK]
    rows["bid"], rows["ask"] = events.levels[rows["book"], :, 0, PRICE].T
    return rows


def no_drawn_fills(rows: int) -> NDArray[np.int8]:
    return np.full((rows, 2, ORDER_DEPTHS), NEVER, np.int8)


def open_accounts(
    params: NDArray[Any], starts: NDArray[Any], first_rows: NDArray[Any], parents: NDArray[Any] | None
) -> NDArray[Any]:
    """What `parents` leave at zero, of their side, lots and steps, follows from their places."""
    accounts, given = np.zeros(len(starts), ACCOUNT), np.zeros(len(starts), PARENT)
    given[:] = 0 if parents is None else parents
    call("open_episodes", params, np.array(starts, np.int64), first_rows, given, len(starts), accounts)
    return accounts


class Window(NamedTuple):
    """Some episodes of a batch, opened on market data that holds them."""

    market_data: MarketData
    accounts: NDArray[Any]
    first_episode: int = 0  # its place in the batch, which picks the random draws


# One for all instruments of a run.
_latest_window: WeakKeyDictionary["MarketDataLoader", dict[bytes, MarketData]] = WeakKeyDictionary()
# Most of a window is its events, which folds and stress cases share. The first has each market's whole.
_Unpacked = WeakKeyDictionary[Books, tuple[list[range], Events]]
_whole_events, _latest_events = _Unpacked(), _Unpacked()


def _events_of(books: Books, kept: _Unpacked, ranges: list[range]) -> Events:
    if books not in kept or kept[books][0] != ranges:
        _latest_events.clear()
        kept.pop(books, None)
        kept[books] = ranges, books.unpack(ranges)
    return kept[books][1]


class MarketDataLoader:
    def __init__(
        self,
        market: Market,
        scaler: Scaler,
        params: NDArray[Any],
        costs: Costs,
        fill_ages: FillAges | None,
        keeps_whole: bool,
    ) -> None:
        self._market, self._scaler, self._params, self._costs = market, scaler, params, costs
        self._horizon, self._fill_ages = int(params["horizon"][0]), fill_ages
        self.has_order_ids = market.has_order_ids
        books, self.most_removals, self._bytes_an_event = market.books, 0, float(BYTES_AN_EVENT)
        if isinstance(books, PackedBooks) and books.has_order_ids:
            self.most_removals = books.removals
            self._bytes_an_event += 12 + REMOVAL.itemsize * books.removals / books.events
        self.whole_bytes = self._bytes(np.array([0]), np.array([len(market) - 1]))
        self._keeps_whole = keeps_whole

    @property
    def is_small(self) -> bool:
        """Enough to be kept whole."""
        return self._keeps_whole and self.whole_bytes <= _WINDOWS_KEPT_WHOLE * WINDOW_BYTES

    @property
    def kept_bytes(self) -> int:
        return self.whole_bytes * self.is_small

    @cached_property
    def whole(self) -> MarketData:
        return self._unpack(np.array([0]), np.array([len(self._market) - 1]), _whole_events)

    def windows(self, starts: NDArray[Any], parents: NDArray[Any] | None = None) -> Iterator[Window]:
        """`parents` are as for `open_accounts`."""
        if self.is_small:
            return iter([Window(self.whole, self.accounts_on_whole(starts, parents))])
        return self.own_windows(starts, parents)

    def own_windows(self, starts: NDArray[Any], parents: NDArray[Any] | None = None) -> Iterator[Window]:
        """Each holds only the rows of its episodes."""
        accounts, done = self.accounts_on_whole(starts, parents), 0
        while done < len(starts):
            count = len(starts) - done
            while count > 1 and not self._fits_one_window(starts[done : done + count]):
                count = 1 << (count - 1).bit_length() - 1  # few distinct sizes, since a GPU keeps each
            yield self._window(accounts[done : done + count], done)
            done += count

    def workers_for(self, starts: NDArray[Any]) -> AbstractContextManager[None]:
        """Only one, if threads that play these episodes would each unpack their own windows."""
        return nullcontext() if self.is_small or self._fits_one_window(starts) else workers_limited_to(1)

    def _fits_one_window(self, starts: NDArray[Any]) -> bool:
        return self._bytes(*self._runs(starts)) <= WINDOW_BYTES

    def accounts_on_whole(self, starts: NDArray[Any], parents: NDArray[Any] | None = None) -> NDArray[Any]:
        market = self._market
        # Neither the library nor the kernels check their indices.
        if len(starts) and not 0 <= starts.min() <= starts.max() < len(market) - self._horizon:
            raise ValueError("An episode would leave the market's rows")
        first_rows = np.zeros(len(starts), ROW)
        first_rows["event"] = market.row_event[starts] - market.row_event[0]
        first_rows["bid"], first_rows["ask"] = market.touch[starts][:, :, PRICE].T
        return open_accounts(self._params, starts, first_rows, parents)

    def whole_in_parts(self) -> Iterator[MarketData]:
        """Laid end to end, these are `whole`."""
        market = self._market
        if self.is_small:
            yield self.whole
            return
        marks = np.arange(market.row_event[0], market.row_event[-1], max(WINDOW_BYTES // BYTES_AN_EVENT, 1))
        cuts = np.unique([0, *np.searchsorted(market.row_event, marks), len(market) - 1])
        events = books = removals = volume = 0
        for first, last in pairwise(cuts):
            part = self._unpack(np.array([first]), np.array([last]), _Unpacked())
            part.row_volume[:] += volume - part.row_volume[0]
            volume = part.row_volume[-1]
            if first:
                part = part._replace(tick_bands=part.tick_bands[:0])
            if last != cuts[-1]:  # that row opens the next part
                event, book = part.rows[-1][["event", "book"]]
                # The removals before that row's event stay here, since a part's first event has none.
                gone = part.queue_news[event, REMOVALS_END] if market.has_order_ids else 0
                lengths = [book, event, -1, -1, -1, event, -1, -1, -1, gone, event, None]
                arrays: tuple[Any, ...] = part
                part = MarketData._make(array[:length] for array, length in zip(arrays, lengths, strict=True))
            part.events[:, BOOK] += books
            part.queue_news[:, REMOVALS_END] += removals
            for event_field, book_field in (("event", "book"), ("arrival", "arrival_book")):
                part.rows[event_field] += events
                part.rows[book_field] += books
            yield part
            events, books = events + len(part.events), books + len(part.levels)
            removals += len(part.removals)

    def most_events(self) -> int:
        """In the whole market data."""
        return (
            int(self._last_reachable_event(np.array([len(self._market) - 1]))[0] - self._market.row_event[0])
            + 1
        )

    def _window(self, accounts: NDArray[Any], first_episode: int) -> Window:
        starts = accounts["start"].astype(np.int64)
        first, last = self._runs(starts)
        # Tuning plays the same episodes many times. Another window is let go before this is unpacked.
        key = first.tobytes() + last.tobytes()
        if not (market_data := _latest_window.get(self, {}).get(key)):
            _latest_window.clear()
            market_data = self._unpack(first, last, _latest_events)
            _latest_window[self] = {key: market_data}
        rows_before = np.cumsum([0, *(last - first + 1)])
        run = np.searchsorted(first, starts, side="right") - 1
        accounts["start"] = rows_before[run] + starts - first[run]
        accounts["event"] = market_data.rows["event"][accounts["start"]]
        return Window(market_data, accounts, first_episode)

    def _runs(self, starts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The first and last row of each run of overlapping episodes."""
        ordered = np.sort(starts)
        apart = np.diff(ordered) > self._horizon
        return ordered[np.append(True, apart)], ordered[np.append(apart, True)] + self._horizon

    def _due_ns(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        if self._costs.jitter_ns:
            return self._all_due_ns[rows]
        return self._market.row_ns[rows] + self._costs.latency_ns

    @cached_property
    def _all_due_ns(self) -> NDArray[np.int64]:
        return due_times_ns(self._costs, self._market.row_ns)

    def _last_reachable_event(self, rows: NDArray[Any]) -> NDArray[Any]:
        """An event at or after the last one that an order sent at each of these rows can meet."""
        market = self._market
        on_clock = is_duration(market.feed.snapshot_interval)
        if not (self._costs.longest_latency_ns or on_clock):
            return market.row_event[rows]
        last_event = market.last_event_of_session(rows)
        later = np.searchsorted(market.row_ns, self._due_ns(rows), side="right")
        if on_clock:  # trades may follow a row's book
            later = np.searchsorted(
                market.row_event, market.row_event[later.clip(max=len(market) - 1)], "right"
            )
        next_row = market.row_event[np.minimum(later, len(market) - 1)]
        return np.where(later < len(market), np.minimum(next_row, last_event), last_event)

    def _bytes(self, first: NDArray[Any], last: NDArray[Any]) -> int:
        events = (self._last_reachable_event(last) - self._market.row_event[first] + 1).sum()
        bytes_a_row = ROW.itemsize + 24 + 4 * len(self._scaler.names) + 2 * ORDER_DEPTHS
        return int(self._bytes_an_event * events + bytes_a_row * (last - first + 1).sum())

    def _unpack(self, first: NDArray[Any], last: NDArray[Any], kept: _Unpacked) -> MarketData:
        market = self._market
        event_ranges = list(map(range, market.row_event[first], self._last_reachable_event(last) + 1))
        events = _events_of(market.books, kept, event_ranges)
        rows, row_event, row_arrival, in_flight, done = [], [], [], [], 0
        for event_range, run_rows in zip(event_ranges, map(np.arange, first, last + 1), strict=True):
            start, due_ns = event_range.start, self._due_ns(run_rows)
            seen, event_ns = market.row_event[run_rows] - start, events.event_ns[done:][: len(event_range)]
            arrival = np.minimum(
                arrivals(event_ns, seen, due_ns), market.last_event_of_session(run_rows) - start
            )
            rows.append(run_rows)
            row_event.append(done + seen)
            row_arrival.append(done + arrival)
            in_flight.append(
                first_row_after(market.row_event, market.row_ns, start + arrival, due_ns) - run_rows - 1
            )
            done += len(event_range)
        all_rows = np.concatenate(rows)
        described = rows_at(events, np.concatenate(row_event), np.concatenate(row_arrival))
        described["rows_in_flight"] = np.concatenate(in_flight).clip(max=_MOST_IN_FLIGHT)
        described["tick_table"] = market.tick_tables(all_rows)
        described["confidence"] = market.feature("alpha_confidence", all_rows)
        return MarketData(
            levels=events.levels,
            events=events.events,
            rows=described,
            features=self._scaler.apply(market, all_rows),
            fill_ages=self._fill_ages(all_rows) if self._fill_ages else no_drawn_fills(len(all_rows)),
            event_ns=events.event_ns,
            row_ns=market.row_ns[all_rows],
            due_ns=self._due_ns(all_rows),
            row_volume=volume_so_far(events.events, described["event"]),
            removals=events.removals,
            queue_news=events.queue_news,
            tick_bands=market.instrument.ticks.bands,
        )
