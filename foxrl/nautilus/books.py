"""Finished ten-level books, from depth or from deltas.

NautilusTrader's own book cannot say which levels a batch touched, and gives all of its levels or none.
"""

import logging
from bisect import bisect_left
from typing import Any, NamedTuple

from nautilus_trader.model.enums import BookAction, BookType, OrderSide

from foxrl.market.records import DEPTH, F_LAST, F_MBP, F_SNAPSHOT, F_TOB
from foxrl.nautilus.records import Levels

log = logging.getLogger(__name__)

_MANY_BATCHES = 1000  # without F_LAST


class Book(NamedTuple):
    bids: Levels
    asks: Levels
    flags: int
    time_ns: int


class _Side:
    def __init__(self, side: int) -> None:
        self._sign = -side
        self._keys: list[int] = []  # the prices times that sign, so the best is first
        self.sizes: dict[int, int] = {}

    def put(self, price: int, size: int) -> bool:
        """Whether that level is among the best ten."""
        at, was_there = bisect_left(self._keys, self._sign * price), price in self.sizes
        if size:
            self.sizes[price] = size
            if not was_there:
                self._keys.insert(at, self._sign * price)
        elif was_there:
            del self.sizes[price], self._keys[at]
        return at < DEPTH and bool(size or was_there)

    def add(self, price: int, size: int) -> bool:
        return self.put(price, self.sizes.get(price, 0) + size)

    def clear(self) -> None:
        self._keys.clear()
        self.sizes.clear()

    def best(self) -> Levels:
        return [(self._sign * key, self.sizes[self._sign * key]) for key in self._keys[:DEPTH]]


class Books:
    """Depth counts only until deltas have made a book, so that a feed of both gives each book once.

    Unless the deltas are known to be `of_levels`, one with an order id is about that order.
    """

    def __init__(self, of_levels: bool) -> None:
        self._of_levels = of_levels
        self._sides = {OrderSide.BUY: _Side(1), OrderSide.SELL: _Side(-1)}
        self._orders: dict[int, tuple[_Side, int, int]] = {}  # side, price and size, by id
        self._depth: Book | None = None  # the last
        self._has_deltas = self._has_flags = self._follows_deltas = self._is_touched = False
        self._unfinished = 0  # batches in a row

    def adopt(self, book: Any) -> None:
        """The cache's book. A venue sends no new snapshot for a second subscriber."""
        if book is None or self._has_deltas:
            return
        has_ids = book.book_type == BookType.L3_MBO and not self._of_levels
        for level in (*book.bids(), *book.asks()):
            for order in level.orders():
                side, price, size = self._sides[order.side], order.price.raw, order.size.raw
                side.add(price, size)
                if has_ids:
                    self._orders[order.order_id] = side, price, size

    def of_depth(self, depth: Any) -> list[Book]:
        if self._follows_deltas:
            return []
        bids, asks = (
            [(order.price.raw, size) for order in orders if (size := order.size.raw)]
            for orders in (depth.bids, depth.asks)
        )
        self._depth = Book(bids, asks, depth.flags, depth.ts_init)
        return [self._depth]

    def of_deltas(self, batch: Any) -> list[Book]:
        books, deltas = [], batch.deltas
        self._unfinished += not batch.flags & F_SNAPSHOT
        for delta in deltas:
            self._apply(delta)
            if delta.flags & F_LAST:
                self._has_flags = True
                books += self._finish(delta)
        # Interactive Brokers' client sends each book whole, after a CLEAR, and sets no flags.
        if not (self._has_flags or batch.flags) and deltas[0].action == BookAction.CLEAR and deltas[1:]:
            books += self._finish(deltas[-1])
        if self._unfinished == _MANY_BATCHES and not self._depth:
            log.warning(
                "None of the last %d batches of deltas has F_LAST, so no book is finished and the policy "
                "does not decide. Set that flag on the last delta of each event.",
                _MANY_BATCHES,
            )
        return books

    def _finish(self, delta: Any) -> list[Book]:
        self._unfinished = 0
        if not self._is_touched:
            return []
        bids, asks = (side.best() for side in self._sides.values())
        depth, self._depth = self._depth, None
        self._is_touched, self._follows_deltas = False, True
        return [] if depth and depth[:2] == (bids, asks) else [Book(bids, asks, delta.flags, delta.ts_init)]

    def _apply(self, delta: Any) -> None:
        action, order, flags = delta.action, delta.order, delta.flags
        if action == BookAction.CLEAR:
            for each in self._sides.values():
                each.clear()
            self._orders.clear()
            self._has_deltas = self._is_touched = True
            return
        is_level = self._of_levels or not order.order_id or flags & (F_MBP | F_TOB)
        if is_level and self._depth and not self._has_deltas:  # that depth was the snapshot
            for each, levels in zip(self._sides.values(), self._depth[:2], strict=True):
                for level in levels:
                    each.put(*level)
        self._has_deltas = True
        side, price = self._sides.get(order.side), order.price.raw
        size = 0 if action == BookAction.DELETE else order.size.raw
        if not is_level:
            if old := self._orders.pop(order.order_id, None):
                self._is_touched |= old[0].add(old[1], -old[2])
            if side and size:
                self._orders[order.order_id] = side, price, size
                self._is_touched |= side.add(price, size)
        elif side:
            if flags & F_TOB:  # it replaces the best quote
                side.clear()
                self._is_touched = True
            self._is_touched |= side.put(price, size)
