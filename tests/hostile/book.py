"""A book that matches by price and time, and the records that its feed shows. Prices are in ticks."""

import struct
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

TICK = 250_000_000
F_LAST, F_SNAPSHOT, F_MAYBE_BAD_BOOK = 128, 32, 4
_UNDEFINED = 2**63 - 1
_LETTER = {1: b"B", -1: b"A", 0: b"N"}
_MBP10 = struct.Struct("<BBHIQqIccBBQiI" + "qqIIII" * 10)
_MBO = struct.Struct("<BBHIQQqIBBccQiI")
_STATUS = struct.Struct("<BBHIQQHHHccc7x")


@dataclass(eq=False)
class Resting:
    id: int
    side: int
    price: int
    lots: int
    ours: int = 0  # the policy's id


class News(NamedTuple):
    """One record, before it has its time."""

    action: bytes
    side: int
    price: int
    lots: int
    order_id: int
    flags: int
    levels: tuple  # of the bids and of the asks, as (price, lots)
    others_touch: tuple  # the best bid and ask that are not ours
    others_lots: int = 0  # of a trade in which we had no part

    def packed(self, time_ns, sequence, by_order):
        price, side = self.price * TICK, _LETTER[self.side]
        if by_order:
            terms = self.order_id, price, self.lots, self.flags, 0, self.action, side
            return _MBO.pack(_MBO.size // 4, 160, 1, 1, time_ns, *terms, time_ns, 0, sequence)
        empty = [(None, 0)] * 10
        levels = [
            number
            for (bid, bid_lots), (ask, ask_lots) in zip(
                *((side + empty)[:10] for side in self.levels), strict=True
            )
            for number in (
                bid * TICK if bid_lots else _UNDEFINED,
                ask * TICK if ask_lots else _UNDEFINED,
                bid_lots,
                ask_lots,
                0,
                0,
            )
        ]
        terms = price, self.lots, self.action, side, self.flags, 0
        return _MBP10.pack(_MBP10.size // 4, 10, 1, 1, time_ns, *terms, time_ns, 0, sequence, *levels)


def status_record(time_ns, is_trading):
    return _STATUS.pack(10, 0x12, 1, 1, time_ns, time_ns, 0, 0, 0, b"Y" if is_trading else b"N", b"~", b"~")


class Book:
    """It calls `publish` with each record, and `on_fill` with each of our orders that rests and trades."""

    def __init__(self, by_order, shows_ours, publish, on_fill):
        self._by_order, self._shows_ours, self._publish, self._on_fill = (
            by_order,
            shows_ours,
            publish,
            on_fill,
        )
        self.orders, self._ids, self.is_flagged = {1: [], -1: []}, count(1), False

    def others(self, side):
        return [order for order in self.orders[side] if not order.ours]

    def rest(self, side, price, lots, ours=0, flags=F_LAST):
        order = Resting(next(self._ids), side, price, lots, ours)
        self.orders[side].append(order)
        self.orders[side].sort(key=lambda each: -side * each.price)
        self._show(b"A", order, lots, flags)
        return order

    def cancel(self, order):
        self.orders[order.side].remove(order)
        self._show(b"C", order, order.lots, F_LAST)

    def take(self, side, lots, limit=None, is_ours=False):
        """Gives the fills as (the resting order, lots). A level's fills make one trade."""
        fills, queue = [], self.orders[-side]
        while lots and queue and (limit is None or side * (limit - queue[0].price) >= 0):
            price, level = queue[0].price, []
            for order in [each for each in queue if each.price == price]:
                if taken := min(lots, order.lots):
                    level.append((order, taken))
                    lots -= taken
            others = 0 if is_ours else sum(taken for order, taken in level if not order.ours)
            self._news(b"T", side, price, sum(taken for _, taken in level), 0, 0, others)
            for order, taken in level if self._by_order else ():
                self._show(b"F", order, taken, 0)
            for order, taken in level:
                order.lots -= taken
                if not order.lots:
                    queue.remove(order)
                is_last = order is level[-1][0]
                if self._by_order or is_last:
                    self._show(b"C", order, taken, F_LAST * is_last)
                if order.ours:
                    self._on_fill(order, taken)
            fills += level
        return fills

    def _show(self, action, order, lots, flags):
        if self._shows_ours or not order.ours:
            self._news(action, order.side, order.price, lots, order.id, flags)

    def _news(self, action, side, price, lots, order_id, flags, others_lots=0):
        levels = [], []
        for of_side, orders in zip(levels, self.orders.values(), strict=True):
            sizes = {}
            for order in orders if not self._by_order else ():
                if self._shows_ours or not order.ours:
                    sizes[order.price] = sizes.get(order.price, 0) + order.lots
            of_side += sizes.items()
        touch = tuple(
            next((order.price for order in orders if not order.ours), None) for orders in self.orders.values()
        )
        flags |= F_MAYBE_BAD_BOOK * self.is_flagged
        self._publish(News(action, side, price, lots, order_id, flags, levels, touch, others_lots))
