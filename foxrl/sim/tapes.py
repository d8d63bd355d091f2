"""The simulator reads a plain tape. A month does not fit on one, so each batch gets its own part."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.kernels.layout import ACCOUNT
from foxrl.market.events import BOOK, BYTES_AN_EVENT, PRICE
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.sim.book import NEVER, ORDER_DEPTHS, Tape

WINDOW_BYTES = 1 << 28

FillAges = Callable[[NDArray[Any]], NDArray[np.int8]]  # rows to their part of `Tape.fill_ages`


class Window(NamedTuple):
    """Some episodes of a batch, opened on a tape that holds them."""

    tape: Tape
    accounts: NDArray[Any]
    first_episode: int = 0  # its place in the batch, which picks the random draws


class Tapes:
    def __init__(
        self,
        market: Market,
        scaler: Scaler,
        horizon: int,
        latency_ns: int,
        parent_lots: int,
        fill_ages: FillAges | None,
    ) -> None:
        self._market, self._scaler, self._horizon, self._latency_ns = market, scaler, horizon, latency_ns
        self._parent_lots, self._fill_ages = parent_lots, fill_ages
        self.whole_bytes = self._bytes(np.array([0]), np.array([len(market) - 1]))

    @property
    def is_small(self) -> bool:
        return self.whole_bytes <= WINDOW_BYTES

    @cached_property
    def whole(self) -> Tape:
        return self._cut(np.array([0]), np.array([len(self._market) - 1]))

    def windows(self, starts: NDArray[Any], sides: NDArray[Any] | None = None) -> Iterator[Window]:
        """Without `sides`, parent orders buy and sell by turns."""
        if self.is_small:
            yield Window(self.whole, self.accounts_on_whole(starts, sides))
            return
        accounts, done = self._open(starts, sides), 0
        while done < len(starts):
            count = len(starts) - done
            while count > 1 and self._bytes(*self._runs(starts[done : done + count])) > WINDOW_BYTES:
                count = 1 << (count - 1).bit_length() - 1  # few distinct sizes, since a GPU keeps each
            yield self._window(accounts[done : done + count], done)
            done += count

    def accounts_on_whole(self, starts: NDArray[Any], sides: NDArray[Any] | None = None) -> NDArray[Any]:
        accounts = self._open(starts, sides)
        accounts["event"] = self._market.row_event[starts] - self._market.row_event[0]
        return accounts

    def whole_in_parts(self) -> Iterator[Tape]:
        """Laid end to end, these are `whole`."""
        market = self._market
        marks = np.arange(market.row_event[0], market.row_event[-1], max(WINDOW_BYTES // BYTES_AN_EVENT, 1))
        cuts = np.unique([0, *np.searchsorted(market.row_event, marks), len(market) - 1])
        events = books = 0
        for first, last in pairwise(cuts):
            part = self._cut(np.array([first]), np.array([last]))
            if last != cuts[-1]:  # that row opens the next part
                event = part.row_event[-1]
                lengths = [part.events[event, BOOK], event, *[-1] * 5, event]
                arrays: tuple[Any, ...] = part
                part = Tape._make(array[:length] for array, length in zip(arrays, lengths, strict=True))
            part.events[:, BOOK] += books
            yield part._replace(row_event=part.row_event + events, row_arrival=part.row_arrival + events)
            events, books = events + len(part.events), books + len(part.levels)

    def most_events(self) -> int:
        """On the whole tape."""
        return int(self._reach(np.array([len(self._market) - 1]))[0] - self._market.row_event[0]) + 1

    def _open(self, starts: NDArray[Any], sides: NDArray[Any] | None) -> NDArray[Any]:
        # Neither Numba nor the kernels check their indices.
        if len(starts) and not 0 <= starts.min() <= starts.max() < len(self._market) - self._horizon:
            raise ValueError("An episode would leave the market's rows")
        accounts = np.zeros(len(starts), ACCOUNT)
        accounts["episode"], accounts["start"], accounts["side"] = np.arange(len(starts)), starts, 1
        if self._parent_lots:
            accounts["side"] = 1 - 2 * (accounts["episode"] % 2) if sides is None else sides
            accounts["position"] = -accounts["side"] * self._parent_lots
            mids = self._market.touch[starts][:, :, PRICE].sum(1, dtype=np.int64)
            accounts["marked_half_ticks"] = accounts["position"] * mids
        return accounts

    def _window(self, accounts: NDArray[Any], first_episode: int) -> Window:
        starts = accounts["start"].astype(np.int64)
        first, last = self._runs(starts)
        tape = self._cut(first, last)
        rows_before = np.cumsum([0, *(last - first + 1)])
        run = np.searchsorted(first, starts, side="right") - 1
        accounts["start"] = rows_before[run] + starts - first[run]
        accounts["event"] = tape.row_event[accounts["start"]]
        return Window(tape, accounts, first_episode)

    def _runs(self, starts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The first and last row of each run of overlapping episodes."""
        ordered = np.sort(starts)
        apart = np.diff(ordered) > self._horizon
        return ordered[np.append(True, apart)], ordered[np.append(apart, True)] + self._horizon

    def _reach(self, rows: NDArray[Any]) -> NDArray[Any]:
        """An event at or after the last one that an order sent at each of these rows can meet."""
        market = self._market
        if not self._latency_ns:
            return market.row_event[rows]
        segment_end = market.segments["last_event"][market.row_segment[rows]]
        later = np.searchsorted(market.row_ns, market.row_ns[rows] + self._latency_ns, side="right")
        next_row = market.row_event[np.minimum(later, len(market) - 1)]
        return np.where(later < len(market), np.minimum(next_row, segment_end), segment_end)

    def _bytes(self, first: NDArray[Any], last: NDArray[Any]) -> int:
        events = (self._reach(last) - self._market.row_event[first] + 1).sum()
        return int(BYTES_AN_EVENT * events + 4 * (len(self._scaler.names) + 4) * (last - first + 1).sum())

    def _cut(self, first: NDArray[Any], last: NDArray[Any]) -> Tape:
        market = self._market
        stretches = list(map(range, market.row_event[first], self._reach(last) + 1))
        events = market.books.unpack(stretches)
        rows, row_event, row_arrival, done = [], [], [], 0
        for stretch, own in zip(stretches, map(np.arange, first, last + 1), strict=True):
            seen = arrival = market.row_event[own] - stretch.start
            if self._latency_ns:  # without any, later events that share the row's time are not met
                event_ns = events.event_ns[done : done + len(stretch)]
                reached = np.searchsorted(event_ns, market.row_ns[own] + self._latency_ns, side="right") - 1
                arrival = np.minimum(
                    reached, market.segments["last_event"][market.row_segment[own]] - stretch.start
                )
            rows.append(own)
            row_event.append(done + seen)
            row_arrival.append(done + arrival)
            done += len(stretch)
        all_rows = np.concatenate(rows)
        never = np.full((len(all_rows), 2, ORDER_DEPTHS), NEVER, np.int8)
        return Tape(
            levels=events.levels,
            events=events.events,
            row_event=np.concatenate(row_event).astype(np.int32),
            row_arrival=np.concatenate(row_arrival).astype(np.int32),
            features=self._scaler.apply(market, all_rows),
            confidence=market.feature("alpha_confidence", all_rows).astype(np.float32),
            fill_ages=self._fill_ages(all_rows) if self._fill_ages else never,
            event_ns=events.event_ns,
        )
