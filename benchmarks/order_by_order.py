"""Replays MBO records: the MBP-10 records that they give, and the true fills of one-lot probe orders."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import databento
import numpy as np

from foxrl.market.records import ASK, BID, DEPTH, F_LAST, F_SNAPSHOT, blank_records

NEVER = 2**62
_SIDE = {b"B": 1, b"A": -1}


class Replayed(NamedTuple):
    records: Any  # MBP-10: every trade, and each finished book in which the ten levels changed or traded
    books: Any  # the index in `records` of each finished book
    true_fill: Any  # [books, side]: the book by which an order that joined the touch at each one had filled


def read_mbo(path: Path, instrument_id: int | None, most: int) -> Any:
    """The first records of one book: the busiest, unless one is named."""
    store = databento.DBNStore.from_file(path)
    if store.schema != "mbo":
        raise SystemExit(f"{path} holds {store.schema}, and this needs schema=mbo, from a snapshot on.")
    records = next(iter(store.to_ndarray(count=most)), [])
    keys = Counter(zip(records["instrument_id"].tolist(), records["publisher_id"].tolist(), strict=True))
    books = [key for key, _ in keys.most_common() if instrument_id in (None, key[0])]
    if not books:
        raise SystemExit(f"{path} has no such book. It has {', '.join(str(key[0]) for key in keys)}.")
    return records[(records["instrument_id"] == books[0][0]) & (records["publisher_id"] == books[0][1])]


class _Side:
    """Prices are multiplied by minus the side, so that the best comes first."""

    def __init__(self) -> None:
        self.prices: list[int] = []
        self.levels: dict[int, list[int]] = {}  # lots and orders
        self.probes: dict[int, list[tuple[int, int]]] = defaultdict(list)  # place in time, and book

    def change(self, price: int, lots: int, orders: int) -> None:
        if price not in self.levels:
            insort(self.prices, price)
        level = self.levels.setdefault(price, [0, 0])
        level[0], level[1] = level[0] + lots, level[1] + orders
        if not level[1]:
            del self.levels[price], self.prices[bisect_left(self.prices, price)]

    def top(self) -> list[tuple[int, ...]]:
        return [(price, *self.levels[price]) for price in self.prices[:DEPTH]]

    def take(self, price: int, place: int) -> list[int]:
        """The probe orders that stand before this place at this price."""
        taken = []
        for level in [level for level in self.probes if level <= price]:
            waiting = self.probes.pop(level)
            count = len(waiting) if level < price else bisect_left(waiting, (place, 0))
            taken += [book for _, book in waiting[:count]]
            if waiting[count:]:
                self.probes[level] = waiting[count:]
        return taken


def replay(mbo: Any) -> Replayed:
    """A probe order fills when an order behind it does, or when the far quote reaches it.

    An order that grows, moves or refills goes to the back. Aggressors' own fill records are skipped.
    """
    sides, orders = (
        {1: _Side(), -1: _Side()},
        dict[int, list[int]](),
    )  # side, price, lots, place, lots unfilled
    records, books, filled = blank_records(len(mbo) + int((mbo["action"] == b"T").sum())), [], {}
    written, shown, aggressor, traded = 0, None, 0, False
    columns = mbo[["action", "side", "price", "size", "order_id", "flags", "ts_recv"]].tolist()
    for place, (action, letter, price, lots, order_id, flags, time_ns) in enumerate(columns):
        side = _SIDE.get(letter, 0)
        old = orders.get(order_id)
        if action == b"R":
            sides, orders = {1: _Side(), -1: _Side()}, {}
        elif action == b"T":
            aggressor, traded = side, True
            records[["action", "side", "price", "size", "flags", "ts_recv"]][written] = (
                action,
                letter,
                price,
                lots,
                0,
                time_ns,
            )
            written += 1
        elif action == b"F" and old and old[0] != aggressor:
            old[4] -= lots
            reached = old[3] if old[4] >= 0 else place  # more than it showed: it refilled, at the back
            filled |= {(book, old[0]): len(books) for book in sides[old[0]].take(old[1], reached)}
        elif action in (b"A", b"C", b"M") and side:
            if old:
                sides[old[0]].change(old[1], -old[2], -1)
                del orders[order_id]
            left = (old[2] - lots if old else 0) if action == b"C" else lots
            if left > 0:
                resting = old[1] if action == b"C" else -side * price
                keeps_place = old and resting == old[1] and left <= old[4]
                orders[order_id] = [side, resting, left, old[3] if keeps_place else place, left]
                sides[side].change(resting, left, 1)
        if not flags & F_LAST or (not traded and shown == (sides[1].top(), sides[-1].top())):
            continue
        shown, traded = (sides[1].top(), sides[-1].top()), False
        _write_book(records[written], shown, time_ns, flags)
        if all(shown) and shown[BID][0][0] + shown[ASK][0][0] > 0:
            for side, resting in sides.items():
                filled |= {(book, side): len(books) for book in resting.take(-sides[-side].prices[0], NEVER)}
                resting.probes[resting.prices[0]].append((place, len(books)))
        books.append(written)
        written += 1
    true_fill = np.full((len(books), 2), NEVER)
    for (book, side), at in filled.items():
        true_fill[book, BID if side > 0 else ASK] = at
    return Replayed(records[:written], np.array(books), true_fill)


def _write_book(record: Any, tops: tuple[list[tuple[int, ...]], ...], time_ns: int, flags: int) -> None:
    record["flags"], record["ts_recv"] = flags & (F_LAST | F_SNAPSHOT), time_ns
    for index, sign in ((BID, -1), (ASK, 1)):
        if top := tops[index]:
            prices, lots, counts = zip(*top, strict=True)
            levels = record["levels"][: len(top)]
            levels["price"][:, index], levels["size"][:, index] = sign * np.array(prices), lots
            levels["count"][:, index] = counts
