"""Order-by-order records and files."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from foxrl.market.records import F_LAST, HOUR_NS, UNDEFINED_PRICE, blank_orders
from tests.sim.order_flow import Event, levels
from tests.support.books import MS, START_NS, TICK

LOBSTER_NS = START_NS + 5 * HOUR_NS  # midnight in New York
_LETTER = {1: "B", -1: "A", 0: "N"}


def mbo(*events, times=None):
    """An event is a list of (action, side, price, lots, order id, any flags). One comes each ms."""
    rows = [(at, record is event[-1], *record, 0) for at, event in enumerate(events) for record in event]
    records = blank_orders(len(rows))
    for record, (at, is_last, action, side, price, lots, order_id, flags, *_) in zip(
        records, rows, strict=True
    ):
        record["ts_recv"] = record["ts_event"] = START_NS + at * MS if times is None else times[at]
        record["action"], record["side"], record["flags"] = action, _LETTER[side], flags | F_LAST * is_last
        record["price"] = UNDEFINED_PRICE if price is None else price * TICK
        record["size"], record["order_id"] = lots, order_id
    records["instrument_id"] = records["publisher_id"] = 1
    return records


def sale(price, order_id, lots, left):
    """To a resting bid, as CME reports it."""
    rest = ("M", 1, price, left, order_id) if left else ("C", 1, price, lots, order_id)
    return [("T", -1, price, lots, 0), ("F", 1, price, lots, order_id), rest]


def _changes(flow):
    """For each event of `order_flow`: its adds, and what its orders lost, as (id, order, lots)."""
    for before, after in pairwise([Event(0, [], []), *flow]):
        old, new = (
            {10**6 * each.joined + each.price: each for each in event.orders} for event in (before, after)
        )
        lost = [(id_, each, each.lots - (new[id_].lots if id_ in new else 0)) for id_, each in old.items()]
        lost = sorted(
            (each for each in lost if each[2]), key=lambda each: (-each[1].side * each[1].price, each[0])
        )
        yield after, [(id_, each) for id_, each in new.items() if id_ not in old], lost


def mbo_of(flow):
    events = []
    for event, adds, lost in _changes(flow):
        records = [("A", order.side, order.price, order.lots, id_) for id_, order in adds]
        for side, price, lots in event.prints:
            records.append(("T", -side, price, lots, 0))
            records += [("F", side, price, size, id_) for id_, order, size in lost if order.price == price]
        for id_, order, size in lost:
            is_partial_fill = event.prints and size < order.lots
            change = ("M", order.lots - size) if is_partial_fill else ("C", size)
            records.append((change[0], order.side, order.price, change[1], id_))
        events.append(records or [("T", 0, 100, 1, 0)])  # so that every event has a book
    return mbo(*events, times=[event.ns for event in flow])


def write_lobster(folder, flow, depth=None, day="2024-01-01", ticker="XYZ"):
    """From 09:30. With a `depth`, also a book file, whose rows within one time are all the last."""
    messages, books = [], []
    for event, adds, lost in _changes(flow):
        rows = [(1, id_, order.lots, order) for id_, order in adds]
        rows += [
            (4 if event.prints else 2 + (size == order.lots), id_, size, order) for id_, order, size in lost
        ]
        clock = f"{34_200 + (event.ns - START_NS) / 1e9:.9f}".rstrip("0").rstrip(".")
        texts = [f"{kind},{id_},{size},{2500 * order.price},{order.side}" for kind, id_, size, order in rows]
        messages += [f"{clock},{text}\n" for text in texts or ["5,0,1,250000,1"]]
        sides = (
            [*levels(event.orders, side).items(), *[(-side * 9999999999 / 2500, 0)] * 10] for side in (-1, 1)
        )
        cells = [
            f"{2500 * price:.0f},{lots}"
            for pair in list(zip(*sides, strict=False))[:depth]
            for price, lots in pair
        ]
        books += [",".join(cells) + "\n"] * (len(messages) - len(books))
    path = Path(folder, f"{ticker}_{day}_34200000_57600000_message_{depth or 1}.csv")
    path.write_text("".join(messages))
    if depth:
        book_file_of(path).write_text("".join(books))
    return path


def book_file_of(path):
    return path.with_name(path.name.replace("message", "orderbook"))


def all_events(market):
    return market.books.unpack([range(market.books.events)])


def books_of(market):
    """Every book of a market, as (time from the first, levels)."""
    events = all_events(market)
    return events.event_ns[events.events[:, 2] == 0] - events.event_ns[0], events.levels


def assert_same_books(one, other):
    for ours, theirs in zip(books_of(one), books_of(other), strict=True):
        np.testing.assert_array_equal(ours, theirs)
