"""An exchange, with other traders and with the lines that join it to a desk."""

import heapq
import random
from collections import Counter
from dataclasses import dataclass
from itertools import count

from tests.hostile.book import F_LAST, F_SNAPSHOT, TICK, Book, Resting, status_record

MS, SECOND = 10**6, 10**9
OPEN_NS = 1_704_207_600 * SECOND  # 2024-01-02 15:00 UTC
HOURS, CLOSE_NS = "15:00:00-15:00:20", OPEN_NS + 20 * SECOND
FAULTS = (
    *("refuses orders", "refuses cancels", "refuses all", "delays", "repeats", "reorders", "drops"),
    *("overfills", "busts", "feed lags", "reconnects", "doubles", "goes silent", "crosses", "flags"),
    *("halts", "closes early", "steps the clock", "kills"),
)
LONGEST_LAG_NS = 400 * MS  # of the feed, and of a report


class Clock:
    def __init__(self, now_ns):
        self.now_ns, self._events, self._numbers = now_ns, [], count()

    def at(self, time_ns, call, *arguments):
        heapq.heappush(self._events, (max(int(time_ns), self.now_ns), next(self._numbers), call, arguments))

    def after(self, wait_ns, call, *arguments):
        self.at(self.now_ns + wait_ns, call, *arguments)

    def run_until(self, time_ns):
        while self._events and self._events[0][0] <= time_ns:
            self.now_ns, _, call, arguments = heapq.heappop(self._events)
            call(*arguments)


@dataclass
class Ours:
    """An order of the policy's, from the moment when it was sent."""

    request: tuple
    parent: int
    left: int  # that can still fill
    filled: int = 0
    resting: Resting | None = None


class Exchange:
    """The desk gives `on_news` and `on_report`. With no faults it answers at once."""

    def __init__(self, seed, faults, desk, by_order, shows_ours=True, trades_with_us=True):
        self.faults, self.desk, self.clock = faults, desk, Clock(OPEN_NS - 2 * SECOND)
        self.random, self._flow = random.Random(f"faults {seed}"), random.Random(f"flow {seed}")
        self.book = Book(by_order, shows_ours, self._publish, self._on_passive_fill)
        self.orders, self.positions = {}, Counter()  # by the policy's id, and by parent
        self.is_open = self.has_overfilled = self.has_self_traded = False
        self.lost_reports, self.bustable, self._fill_ids = [], set(), count(1)
        self._trades_with_us, self._fair, self._spread = trades_with_us, 400, self._flow.choice([1, 1, 3, 8])
        self._lag_ns = self.random.randrange(LONGEST_LAG_NS) * ("feed lags" in faults)
        self._chance = self.random.choice([0.05, 0.2, 0.5])
        self._last_ns = {"request": 0, "report": 0, "news": 0}  # each line keeps its order
        self._refuses_until_ns, self._has_closed, self._stray = 0, False, None
        self.clock.at(OPEN_NS - SECOND, self._begin)
        self.clock.at(OPEN_NS, self._set_status, True)
        self.clock.at(CLOSE_NS, self._close)
        for fault, begin in (
            *(("halts", self._halt), ("closes early", self._close), ("crosses", self._cross)),
            *(("flags", self._flag), ("refuses all", self._refuse_all), ("goes silent", self._go_silent)),
        ):
            if fault in faults:
                self.clock.at(self.some_time(), begin)

    def some_time(self):
        """Often near the close, where a fault does most harm."""
        return self.random.randrange(self.random.choice([OPEN_NS, CLOSE_NS - 3 * SECOND]), CLOSE_NS)

    def happens(self, fault, share=1.0):
        return fault in self.faults and self.random.random() < self._chance * share

    def submit(self, request, parent):
        if request.kind != "cancel":
            self.orders[request.order_id] = Ours(request, parent, request.lots)
        self._carry("request", self._delay_ns(), self._on_request, request)

    def cancel_all(self):
        """As an operator would, by telephone."""
        for order in self.orders.values():
            self._remove(order)
        self.bustable.clear()

    # Our orders

    def _on_request(self, request):
        order_id, is_refusing = request.order_id, self.clock.now_ns < self._refuses_until_ns
        order = self.orders.get(order_id)
        if request.kind == "cancel":
            if is_refusing or self.happens("refuses cancels"):
                self._report("cancel_rejected", order_id, order.filled if order else 0)
            elif order and order.filled >= order.request.lots:
                self._report("cancel_rejected", order_id, order.filled)  # too late
            else:
                self._report("cancelled", order_id, self._remove(order).filled if order else 0)
        elif order.left and (is_refusing or not self.is_open or self.happens("refuses orders")):
            order.left = 0
            self._report("rejected", order_id)
        elif order.left:
            self._match(order_id, order)

    def _match(self, order_id, order):
        kind, _, side, lots, price = order.request
        limit = None if price is None else round(price * SECOND / TICK)
        for met, taken in self.book.take(side, lots, limit, True) if self._trades_with_us else ():
            self.has_self_traded |= bool(met.ours)
            self._fill(order_id, order, taken, met.price)
        if order.left and kind == "limit":
            order.resting = self.book.rest(side, limit, order.left, order_id)
        elif order.left:
            self._report("cancelled", order_id, self._remove(order).filled)

    def _on_passive_fill(self, resting, lots):
        self._fill(resting.ours, self.orders[resting.ours], lots, resting.price)

    def _fill(self, order_id, order, lots, price):
        order.left -= lots
        is_overfill = not order.left and self.happens("overfills", 0.2)
        self.has_overfilled |= is_overfill
        lots, fill_id = lots + is_overfill, f"fill {next(self._fill_ids)}"
        order.filled += lots
        self.positions[order.parent] += order.request.side * lots
        self._report(
            "filled",
            order_id,
            lots,
            fill_id,
            price * TICK / SECOND,
            may_be_lost=order.filled <= order.request.lots,
        )
        if self.happens("busts", 0.2):
            self.bustable.add(fill_id)
            self.clock.after(self.random.randrange(3 * SECOND), self._bust, order_id, order, lots, fill_id)

    def _bust(self, order_id, order, lots, fill_id):
        if fill_id in self.bustable:
            self.has_overfilled = True  # it too can put a position past its limit
            self.positions[order.parent] -= order.request.side * lots
            self._report("busted", order_id, lots, fill_id, may_be_lost=False)

    def _remove(self, order):
        if order.left and order.resting:
            self.book.cancel(order.resting)
        order.left = 0
        return order

    # The lines

    def _report(self, *report, may_be_lost=True):
        if may_be_lost and self.happens("drops", 0.3):
            self.lost_reports.append(report)
            return
        if self.happens("reorders"):
            self.clock.after(self.random.randrange(LONGEST_LAG_NS), self.desk.on_report, *report)
        else:
            self._carry("report", self._delay_ns(), self.desk.on_report, *report)
        if self.happens("repeats"):
            self.clock.after(LONGEST_LAG_NS + self.random.randrange(2 * SECOND), self.desk.on_report, *report)

    def _publish(self, news):
        self._carry("news", self._lag_ns, self.desk.on_news, news)

    def _carry(self, line, wait_ns, call, *arguments):
        self._last_ns[line] = max(self._last_ns[line], self.clock.now_ns + wait_ns)
        self.clock.at(self._last_ns[line], call, *arguments)

    def _delay_ns(self):
        return self.random.randrange(LONGEST_LAG_NS // 2) if self.happens("delays", 2) else 0

    # The day

    def _begin(self):
        for depth in range(6):
            for side in (1, -1):
                self.book.rest(
                    side, self._price(side, depth), 5, flags=F_SNAPSHOT | F_LAST * ((depth, side) == (5, -1))
                )
        self._others_act()

    def _others_act(self):
        flow, book = self._flow, self.book
        side, lots, draw, depth = flow.choice([1, -1]), flow.randint(1, 6), flow.random(), flow.randrange(5)
        self._fair += flow.choice([-1, 0, 0, 0, 0, 0, 0, 1])
        others = [order for order in book.others(side) if order is not self._stray]
        if self._stray:  # a crossed book matches nothing
            book.cancel(book.rest(side, self._price(side, 30), lots))
        elif len(others) < 6 or (draw < 0.35 and len(others) < 9):
            price = self._price(side, depth)
            if self.is_open and self._trades_with_us:
                lots -= sum(taken for _, taken in book.take(side, lots, price))
            far = book.orders[-side] if self._trades_with_us else book.others(-side)
            if lots:
                book.rest(
                    side, side * min([side * price, *(side * order.price - 1 for order in far[:1])]), lots
                )
        elif draw < 0.7 or not self.is_open or not self._trades_with_us:
            book.cancel(others[int(flow.random() ** 2 * len(others))])
        else:
            book.take(-side, 2 * lots)
        if self.clock.now_ns < CLOSE_NS + 2 * SECOND:
            self.clock.after(flow.expovariate(1 / (60 * MS)), self._others_act)

    def _price(self, side, depth):
        return self._fair - depth if side > 0 else self._fair + self._spread + depth

    def _set_status(self, is_open):
        self.is_open = is_open and not self._has_closed
        self._publish(self.is_open)

    def _close(self):
        self._has_closed = True
        self._set_status(False)

    def _halt(self):
        self._set_status(False)
        length_ns = self.random.randrange(6 * SECOND)
        self._refuses_until_ns = self.clock.now_ns + length_ns * self.random.randrange(2)
        self.clock.after(length_ns, self._set_status, True)

    def _refuse_all(self):
        self._refuses_until_ns = self.clock.now_ns + self.random.choice(
            [SECOND // 4, 2 * SECOND, 100 * SECOND]
        )

    def _go_silent(self):
        self.desk.lose_the_feed(self.random.randrange(5 * SECOND))

    def _cross(self):
        self._stray = self.book.rest(
            1, max(order.price for order in self.book.orders[-1][:1] or self.book.orders[1][:1]) + 1, 1000
        )
        self.clock.after(self.random.randrange(5 * SECOND), self._uncross)

    def _uncross(self):
        stray, self._stray = self._stray, None
        if stray.lots:
            self.book.cancel(stray)

    def _flag(self):
        self.book.is_flagged = True
        self.clock.after(self.random.randrange(5 * SECOND), setattr, self.book, "is_flagged", False)


def packed(news, time_ns, sequence, by_order):
    """A status is given as whether the exchange trades."""
    return (
        status_record(time_ns, news) if isinstance(news, bool) else news.packed(time_ns, sequence, by_order)
    )
