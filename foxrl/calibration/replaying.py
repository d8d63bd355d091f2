"""Plays one order of a log on the market without it. The desk's other orders stay as they really were."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.calibration.comparing import distance_of
from foxrl.calibration.order_log import Fill, LoggedOrder
from foxrl.calibration.stretches import Stretch
from foxrl.calibration.tracing import Trace
from foxrl.market.events import PRICE, SIZE, TRADE_HALF_TICKS
from foxrl.market.records import ASK, BID, DEPTH, END_OF_TIME_NS
from foxrl.sim.core.library import DECLARED
from foxrl.sim.probes import CUT, PROBE, Prober

_ANY_PRICE = DECLARED.constant("ANY_PRICE")
_SAME_TIME_NS = 1000


def replay(
    stretch: Stretch, prober: Prober, order: LoggedOrder, trace: Trace | None, due_ns: list[int], end_ns: int
) -> list[Fill]:
    """`due_ns` are when the order and each of its cancels arrive. It must have been `taken_out`."""
    arrival, *cut_events, last = stretch.at([*np.minimum(due_ns, end_ns), end_ns]).tolist()
    if trace and _is_at(due_ns[0], order.sent_ns + trace.delay_ns):
        arrival = _true_arrival(stretch, order, trace)
    if order.is_cancelled and _is_at(due_ns[-1], stretch.ns[cut_events[-1]]):
        cut_events[-1] = _true_cancel(stretch, order, cut_events[-1])
    cuts = np.array([(event, lots) for event, (_, lots) in zip(cut_events, order.cancels, strict=True)], CUT)
    if order.is_cancelled:
        cuts["lots"][-1] = order.lots
    price = order.side * _ANY_PRICE if order.price is None else order.price
    probe = np.array(
        [(order.side, price, order.lots, order.price is not None, arrival, last, len(cuts), 0)], PROBE
    )
    with _put_back(
        stretch, order, [event for event in trace.prints if event <= arrival] if trace else [], arrival
    ):
        fills = prober.fills(probe, cuts)[["ns", "lots", "price"]].tolist()
    return [Fill(max(ns, due_ns[0]), lots, price) for ns, lots, price in fills]


def _is_at(due_ns: int, shown_ns: int) -> bool:
    """If so, the data also tells its place among the other events of that time."""
    return abs(due_ns - shown_ns) <= _SAME_TIME_NS


def _true_arrival(stretch: Stretch, order: LoggedOrder, trace: Trace) -> int:
    """An order that rested at once met no far quote, even if the last book still shows one."""
    before = max(trace.event - 1, 0)
    return trace.event if not trace.prints and distance_of(order, stretch.touch(before), 1) == 0 else before


def _true_cancel(stretch: Stretch, order: LoggedOrder, gone: int) -> int:
    """An exchange cancels an order that would trade with its own firm's, and reports those trades first."""
    first_then = stretch.ns.searchsorted(stretch.ns[gone])
    book_before = stretch.book_events[max(stretch.book_events.searchsorted(first_then) - 1, 0)]
    has_traded = bool(order.fills) and order.fills[-1].ns >= stretch.ns[book_before]
    return gone if has_traded else int(book_before)


@contextmanager
def taken_out(stretch: Stretch, order: LoggedOrder, trace: Trace | None, end_ns: int) -> Iterator[None]:
    """The trades that filled it stay, since they are others'."""
    resting = order.lots - abs(stretch.trade_lots[list(trace.prints)].sum()) if trace else 0
    if not trace or not resting or order.price is None:
        yield
        return
    gone, lots = np.array([*trace.departures, (stretch.at(end_ns) + 1, resting)]).T
    books = stretch.book_events.searchsorted([trace.event, *gone])
    first, gone = books[0], books[1:]
    levels = stretch.events.levels[int(first) : int(gone[-1]), BID if order.side > 0 else ASK]
    shown = resting - np.bincount((gone - first).clip(0), lots, len(levels))[: len(levels)].cumsum().astype(
        int
    )
    joined_ns, places = stretch.events.removals["joined_ns"], list(trace.removals)
    with _restored(levels, slice(None)), _restored(joined_ns, places):
        joined_ns[places] = END_OF_TIME_NS  # so that it never stood ahead of itself
        _subtract(levels[: np.count_nonzero(shown > 0)], order, shown[shown > 0])
        yield


def _subtract(levels: NDArray[Any], order: LoggedOrder, lots: NDArray[Any]) -> None:
    """From one side of some books, [books, depth, price or size]."""
    is_own = (levels[..., PRICE] == order.price) & (levels[..., SIZE] > 0)
    levels[..., SIZE] -= np.minimum(levels[..., SIZE], is_own * lots[:, None]).astype(np.int32)
    books, depths = np.nonzero(is_own & (levels[..., SIZE] == 0))
    later = np.arange(DEPTH) + (np.arange(DEPTH) >= depths[:, None])
    levels[books] = levels[books[:, None], later.clip(max=DEPTH - 1)] * (later < DEPTH)[..., None]
    # Data of one level does not show what stood behind ours, and an empty side would stop all trading.
    levels[books[levels[books, 0, SIZE] == 0], 0] = (order.price or 0) - order.side, 1


@contextmanager
def _put_back(stretch: Stretch, order: LoggedOrder, prints: list[int], arrival: int) -> Iterator[None]:
    """An order that arrives later than it really did would miss the very lots that it took."""
    book = stretch.books[arrival]
    gone = [event for event in prints if stretch.books[event] < book]
    if not gone:
        yield
        return
    own, far = stretch.events.levels[book, :: order.side]
    sizes = {price: size for price, size in far.tolist() if size}
    for event in gone:
        price = stretch.events.events[event, TRADE_HALF_TICKS] // 2
        sizes[price] = sizes.get(price, 0) + abs(stretch.trade_lots[event])
    prices = sorted(
        (price for price in sizes if order.side * (price - own[0, PRICE]) > 0), reverse=order.side < 0
    )
    with _restored(far, slice(None)):
        far[:] = [*((price, sizes[price]) for price in prices), *[(0, 0)] * DEPTH][:DEPTH]
        yield


@contextmanager
def _restored(array: NDArray[Any], part: Any) -> Iterator[None]:
    before = array[part].copy()
    yield
    array[part] = before
