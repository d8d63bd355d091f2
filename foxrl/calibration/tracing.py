"""Finds a desk's orders in the market data, which tells their latency and lets them be taken out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.calibration.order_log import LoggedOrder
from foxrl.calibration.stretches import LONGEST_DELAY_NS, Stretch
from foxrl.market.dataset.file_loader import FileLoader
from foxrl.market.events import TRADE_HALF_TICKS
from foxrl.market.records import has_order_ids
from foxrl.market.rows import Market

_CLOCK_SKEW_NS = LONGEST_DELAY_NS // 10  # by which an order may show before it was sent
_FINEST_NS, _LIKE_END_NS = 1000, 50_000_000
_BINS_AN_E, _ROUNDS = 10, 6


class Trace(NamedTuple):
    """What may be an order of the log. Events are those of its stretch."""

    delay_ns: int  # from its sending
    mismatch_ns: int  # between its end and that of the logged order
    event: int  # the first that it made
    prints: Sequence[int]  # the events of its trades as the aggressor
    departures: Sequence[
        tuple[int, int]
    ]  # for each part that rested, the event at which it went, and its lots
    removals: Sequence[int]


def times_by_id(market: Market, orders: Sequence[LoggedOrder]) -> list[int | None]:
    """When the data shows an order with the same id, price and side. The cache keeps no ids."""
    ids = np.array([int(order.id) for order in orders if _is_number(order.id)], np.uint64)
    loader, seen = market.loader, defaultdict(list)
    shards = (
        loader.read().folder.shards
        if len(ids) and market.has_order_ids and isinstance(loader, FileLoader)
        else []
    )
    sent_ns = np.array([order.sent_ns for order in orders])
    for shard in shards:
        source, (first_ns, last_ns) = shard.source, shard.times_ns
        has_orders = ((first_ns - LONGEST_DELAY_NS <= sent_ns) & (sent_ns <= last_ns)).any()
        for path in (source.path, *source.later) if has_orders else ():
            for chunk in filter(has_order_ids, source.decoder.reader(path).chunks()):
                named = chunk[np.isin(chunk["action"], [b"A", b"M"])]
                for order_id, price, side, ns in named[np.isin(named["order_id"], ids)][
                    ["order_id", "price", "side", "ts_recv"]
                ].tolist():
                    seen[str(order_id), price / market.feed.tick_nano, side == b"B"].append(ns)
    return [
        next(
            (
                ns
                for ns in seen.get((order.id, order.price, order.side > 0), ())
                if _is_near(ns - order.sent_ns)
            ),
            None,
        )
        for order in orders
    ]


def candidates(stretch: Stretch, order: LoggedOrder, shown_ns: int | None) -> list[Trace]:
    """`shown_ns` is from its id, and rules out any other time."""
    first_ns, last_ns = (
        (shown_ns, shown_ns)
        if shown_ns
        else (order.sent_ns - _CLOCK_SKEW_NS, order.sent_ns + LONGEST_DELAY_NS)
    )
    found = list(_takers(stretch, order, first_ns, last_ns))
    if order.price is not None:
        by_removals = (
            list(_by_removals(stretch, order, first_ns, last_ns)) if len(stretch.events.removals) else []
        )
        known = {trace.event for trace in by_removals}
        found += by_removals + [
            trace for trace in _by_growth(stretch, order, first_ns, last_ns) if trace.event not in known
        ]
    return [
        trace for trace in found if shown_ns or trace.mismatch_ns <= _LIKE_END_NS + 2 * abs(trace.delay_ns)
    ]


def beats_chance(stretch: Stretch, order: LoggedOrder, found: Sequence[Trace]) -> bool:
    """In a busy book something fits any order, as one on paper shows."""
    own, by_chance = (
        min((trace.mismatch_ns for trace in traces), default=np.inf)
        for traces in (found, candidates(stretch, order.ending_later(), None))
    )
    return 2 * own < by_chance


def likeliest(options: Sequence[Sequence[Trace]]) -> list[Trace | None]:
    """For each order, the one that ends most like it, at a delay that is usual for the other orders."""
    traces = [trace for own in options for trace in own]
    chosen: list[Trace | None] = [None] * len(options)
    if not traces:
        return chosen
    order = np.repeat(np.arange(len(options)), list(map(len, options)))
    delays_ns, mismatches_ns = np.array([trace[:2] for trace in traces]).T
    # Bins widen with the delay. Chance matches are even in time, and true ones crowd into a few bins.
    bins = np.unique(np.rint(_BINS_AN_E * np.arcsinh(delays_ns / _FINEST_NS)), return_inverse=True)[1]
    width, likeness = np.hypot(delays_ns, _FINEST_NS) / _BINS_AN_E, 1 / (mismatches_ns + _FINEST_NS)
    odds = likeness
    for _ in range(_ROUNDS):
        weights = odds / np.bincount(order, odds)[order]
        of_others = (np.bincount(bins, weights)[bins] - weights).clip(0)
        odds = likeness * (of_others / width + 1 / LONGEST_DELAY_NS)
    for place in np.argsort(odds, kind="stable").tolist():
        chosen[order[place]] = traces[place]
    return chosen


def _by_removals(stretch: Stretch, order: LoggedOrder, first_ns: int, last_ns: int) -> Iterator[Trace]:
    """Order-by-order data tells the whole life of each order that left."""
    places = stretch.removals_between(order, first_ns, last_ns)
    removals, gone = stretch.events.removals[places], stretch.next_events[places]
    cancelled = sum(lots for _, lots in order.cancels)
    joined_ns, lots = removals["joined_ns"], np.abs(removals["lots"])
    joined = np.clip(
        gone - removals["age"], *(stretch.ns.searchsorted(joined_ns, side) for side in ("left", "right"))
    )
    for (ns, event), group in groupby(range(len(places)), lambda at: (int(joined_ns[at]), int(joined[at]))):
        own = list(group)
        executed = lots[own][stretch.are_executions[places[own]]].sum()
        if executed == order.filled and lots[own].sum() == min(order.filled + cancelled, order.lots):
            delay_ns, last = ns - order.sent_ns, int(gone[own].max())
            departures = list(zip(gone[own].tolist(), lots[own].tolist(), strict=True))
            # A removal beyond the visible levels makes no event, so only those around it tell its time.
            mismatch_ns = _apart(_end_ns(order, delay_ns), stretch.ns[last - 1], stretch.ns[last])
            yield Trace(delay_ns, mismatch_ns, event, (), departures, places[own].tolist())


def _by_growth(stretch: Stretch, order: LoggedOrder, first_ns: int, last_ns: int) -> Iterator[Trace]:
    for event in _changes(stretch, order, order.lots, first_ns, last_ns).tolist():
        yield _followed(stretch, order, event, (), 0)


def _takers(stretch: Stretch, order: LoggedOrder, first_ns: int, last_ns: int) -> Iterator[Trace]:
    """The prints of one time, whose lots are those of its first fills."""
    if not order.fills:
        return
    events = np.arange(*stretch.ns.searchsorted([first_ns, last_ns + 1]))
    events = events[order.side * stretch.trade_lots[events] > 0]
    if order.price is not None:
        events = events[
            order.side * stretch.events.events[events, TRADE_HALF_TICKS] <= 2 * order.side * order.price
        ]
    first_lots = list(accumulate(fill.lots for fill in order.fills))
    for _, group in groupby(events.tolist(), stretch.ns.__getitem__):
        prints = list(group)
        if (lots := abs(stretch.trade_lots[prints].sum())) in first_lots:
            yield _followed(stretch, order, prints[0], prints, first_lots.index(lots) + 1)


def _followed(
    stretch: Stretch, order: LoggedOrder, event: int, prints: Sequence[int], active_fills: int
) -> Trace:
    """Where the data names no orders, the log says when its lots went. The nearest such event counts."""
    delay_ns, departures = int(stretch.ns[event]) - order.sent_ns, []
    mismatch_ns = abs(order.fills[0].ns - int(stretch.ns[event])) if prints else 0
    for fill in order.fills[active_fills:]:
        near = np.arange(*stretch.ns.searchsorted([fill.ns - LONGEST_DELAY_NS, fill.ns + _CLOCK_SKEW_NS]))
        is_ours = (order.side * stretch.trade_lots[near] < 0) & (near > event)
        near = near[is_ours & (stretch.events.events[near, TRADE_HALF_TICKS] == 2 * fill.price)]
        gone, mismatch_ns = _nearest(stretch, near, fill.ns)
        departures.append((gone + 1, fill.lots))
    left = order.lots - order.filled
    for sent_ns, lots in order.cancels if order.price is not None else ():
        lots, due_ns = min(lots, left), sent_ns + delay_ns
        reach_ns = _LIKE_END_NS + 2 * abs(delay_ns)
        near = _changes(stretch, order, -lots, due_ns - reach_ns, due_ns + reach_ns)
        gone, mismatch_ns = _nearest(stretch, near[near > event], due_ns) if lots else (event, mismatch_ns)
        departures.append((gone, lots))
        left -= lots
    return Trace(delay_ns, mismatch_ns, event, prints, departures, ())


def _changes(stretch: Stretch, order: LoggedOrder, lots: int, first_ns: int, last_ns: int) -> NDArray[Any]:
    """The events at which its level changes by so many lots."""
    first, last = stretch.books[stretch.at([first_ns - 1, last_ns])]
    return stretch.book_events[
        first + 1 + np.flatnonzero(np.diff(stretch.sizes(order, slice(first, last + 1))) == lots)
    ]


def _nearest(stretch: Stretch, events: NDArray[Any], time_ns: int) -> tuple[int, int]:
    """And how far it is. Without any, the event of that time stands in, and counts as far."""
    if not len(events):
        return int(stretch.at(time_ns)), 4 * LONGEST_DELAY_NS
    apart_ns = np.abs(stretch.ns[events] - time_ns)
    return int(events[apart_ns.argmin()]), int(apart_ns.min())


def _end_ns(order: LoggedOrder, delay_ns: int) -> int:
    if order.is_cancelled and order.filled < order.lots:
        return order.cancels[-1][0] + delay_ns
    return order.fills[-1].ns if order.fills else order.sent_ns


def _apart(time_ns: int, first_ns: int, last_ns: int) -> int:
    """From the later of the two, though a time between them is never far."""
    apart_ns = int(abs(time_ns - last_ns))
    return min(apart_ns, _LIKE_END_NS) if first_ns <= time_ns <= last_ns else apart_ns


def _is_near(delay_ns: int) -> bool:
    return -_CLOCK_SKEW_NS <= delay_ns <= LONGEST_DELAY_NS


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) <= 20 and int(text) < 2**64
