"""A matching engine with traders who answer every order in it, ours too. It shares no code with foxrl.

Makers quote around a fair value, and lean against what they hold: that is the impact. Desks rest larger
orders. Rivals step ahead of a large order that improves the touch, and makers move away from it.
"""

import heapq
import math
import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np

from foxrl.market.records import F_LAST, NANO, blank_orders
from tests.support.books import TICK

START_NS = 1_704_207_600 * NANO
HALF_SPREAD, HALF_LIFE_S, LARGE = 4, 60, 30


@dataclass(frozen=True)
class Planted:
    ticks_per_lot: float = 0.0
    rival_chance: float = 0.0
    retreat_ticks: float = 0.0
    informed_ticks: float = 0.0  # by which the fair value follows a taker's lot, since the taker knew
    scatter_ticks: float = (
        0.5  # of the makers' quotes. The more, the less a book tells of the fair value that they know.
    )


@dataclass(eq=False)
class Order:
    id: int
    side: int
    price: int
    lots: int
    owner: str


class ReactingMarket:
    def __init__(self, seed, planted, keeps_records=False):
        self.random, self.planted, self.rows = random.Random(seed), planted, [] if keeps_records else None
        self.now, self.fair, self.lean = 0.0, 10_000.0, 0.0
        self.book = {1: defaultdict(list), -1: defaultdict(list)}
        self.fills, self._ids, self._agenda = [], count(1), []
        for side in (1, -1):
            for depth in range(3):
                self.add(side, round(self.fair) - side * (2000 + depth), 10_000, "floor")
        for rate, act in (
            (4, self._make),
            (0.5, self._back_up),
            (0.3, self._take),
            (0.1, self._work),
            (1, self._drift),
        ):
            self._every(rate, act)

    def run_until(self, seconds):
        while self._agenda[0][0] <= seconds:
            self.now, _, act, terms = heapq.heappop(self._agenda)
            act(*terms)
        self.now = seconds

    def touch(self, side, without=None):
        prices = (price for price, queue in self.book[side].items() if queue != [without])
        return max(prices) if side > 0 else min(prices)

    def add(self, side, price, lots, owner):
        """It rests, unless it would cross."""
        if owner != "floor" and side * price >= side * self.touch(-side):
            return None
        improves = owner != "floor" and side * price > side * self.touch(side)
        order = Order(next(self._ids), side, price, lots, owner)
        self.book[side][price].append(order)
        self._record(b"A", order, lots)
        if improves and lots >= LARGE and owner != "rival":
            self._after(0.06, self._answer, order)
        return order

    def cancel(self, order):
        if order and order.lots:
            self._record(b"C", order, order.lots)
            self._remove(order, order.lots)

    def trade(self, side, lots, owner):
        while lots:
            order = self.book[-side][self.touch(-side)][0]
            taken = min(lots, order.lots)
            lots -= taken
            self._record(b"E", order, taken, is_last=not lots)
            self._remove(order, taken)
            if "us" in (owner, order.owner):
                self.fills.append((order.price, taken, self.fair))
            self.lean += self.planted.ticks_per_lot * side * taken * (order.owner != "us")
        self._after(0.05, self._requote)

    def records(self):
        records = blank_orders(len(self.rows))
        names = "ts_recv", "action", "side", "order_id", "price", "size", "flags"
        for name, column in zip(names, zip(*self.rows, strict=True), strict=True):
            records[name] = np.array(column)
        records["ts_event"] = records["ts_recv"]
        return records

    def _make(self):
        side, behind = (
            self.random.choice([1, -1]),
            HALF_SPREAD + self.random.expovariate(1 / self.planted.scatter_ticks),
        )
        order = self.add(
            side, round(self.fair + self.lean - side * behind), self.random.randint(3, 20), "maker"
        )
        self._after(self.random.expovariate(0.125), self.cancel, order)

    def _back_up(self):
        side, behind = self.random.choice([1, -1]), self.random.randint(12, 18)
        order = self.add(side, round(self.fair + self.lean - side * behind), 60, "maker")
        self._after(30, self.cancel, order)

    def _take(self):
        side, lots = self.random.choice([1, -1]), min(math.ceil(self.random.lognormvariate(2.2, 0.7)), 60)
        self.trade(side, lots, "taker")
        self._after(self.random.expovariate(0.5), self._move, self.planted.informed_ticks * side * lots)

    def _work(self):
        """A desk goes by the makers' quotes. If it went by the touch, it would be a rival."""
        side, ahead = self.random.choice([1, -1]), self.random.choice([0, 1, 1, 2])
        quoted = (
            price
            for price, queue in self.book[side].items()
            if any(order.owner in ("maker", "floor") for order in queue)
        )
        order = self.add(
            side, side * (max(side * price for price in quoted) + ahead), self.random.randint(10, 80), "desk"
        )
        self._after(self.random.uniform(15, 45), self.cancel, order)

    def _answer(self, order):
        self.lean += order.side * self.planted.retreat_ticks
        if order.lots and self.random.random() < self.planted.rival_chance:
            rival = self.add(order.side, order.price + order.side, self.random.randint(20, 60), "rival")
            self._after(self.random.expovariate(1 / 20), self.cancel, rival)
        self._requote()

    def _drift(self):
        self.lean *= 0.5 ** (1 / HALF_LIFE_S)
        self._move(self.random.gauss(0, 0.25))

    def _move(self, ticks):
        self.fair += ticks
        self._requote()

    def _requote(self):
        """Makers pull the quotes that have come too near."""
        for side in (1, -1):
            nearest = side * (self.fair + self.lean) - HALF_SPREAD + 1
            for queue in [queue for price, queue in self.book[side].items() if side * price > nearest]:
                for order in [order for order in queue if order.owner == "maker"]:
                    self.cancel(order)

    def _remove(self, order, lots):
        order.lots -= lots
        if not order.lots:
            queue = self.book[order.side][order.price]
            queue.remove(order)
            if not queue:
                del self.book[order.side][order.price]

    def _record(self, action, order, lots, is_last=True):
        if self.rows is not None:
            side, time_ns = b"B" if order.side > 0 else b"A", START_NS + round(self.now * NANO)
            self.rows.append((time_ns, action, side, order.id, order.price * TICK, lots, F_LAST * is_last))

    def _after(self, seconds, act, *terms):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._ids), act, terms))

    def _every(self, rate, act):
        def again():
            act()
            self._after(self.random.expovariate(rate), again)

        self._after(self.random.expovariate(rate), again)
