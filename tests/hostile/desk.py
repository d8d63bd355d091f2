"""One day of a policy at the hostile exchange, behind a gateway that does as docs/live.md says.

The desk knows the exchange's truth, and notes in `broken` each promise that the policy does not keep.
"""

import json
import random
from collections import deque
from itertools import count

import numpy as np

import foxrl
from foxrl.market.sampling import ROW
from tests.hostile.exchange import CLOSE_NS, FAULTS, LONGEST_LAG_NS, MS, OPEN_NS, SECOND, Exchange, packed

STALE_AFTER, _STALE_NS = "1s", SECOND
_TICK_NS, _END_NS = 125 * MS, CLOSE_NS + 25 * SECOND
_MEMORY_NS = 2 * LONGEST_LAG_NS  # a quote of others that is no older is still theirs to the policy


def faults_of(seed):
    """A tenth of the days are calm. Few faults at once let a day get far, and many make them meet."""
    draws = random.Random(f"day {seed}")
    return set(draws.sample(FAULTS, draws.choice([0, 1, 1, 2, 2, 3, 4, 6, 9, 12])))


class Day:
    def __init__(self, kind, policy, seed, faults, **exchange):
        self.kind, self.policy, self.random = kind, policy, random.Random(f"desk {seed}")
        self.by_order = self.random.random() < 0.3
        self.exchange = Exchange(seed, faults, self, self.by_order, **exchange)
        self.clock, self.faults = self.exchange.clock, faults
        self.broken, self.stops, self.decisions, self.sent = {}, [], [], []
        self._offset_ns, self._sequence, self._records = 0, count(1), []
        self._backlog, self._feed_backlog = None, None  # while the policy is down, and while the feed is
        self._touches, self._is_halted, self._sound_ns = deque(), False, 0
        self._parent, self._bounds, self._limit_price, self._volume = 0, kind.bounds, None, 0
        self._is_stopped = self._was_reconciled = False
        self._started_ns, self._backlogs, self._latest_ns = None, 0, 0
        self.clock.at(OPEN_NS - 1500 * MS, self._tick)
        for fault, begin in (
            ("kills", self._kill),
            ("steps the clock", self._step),
            ("reconnects", self._reconnect),
        ):
            for _ in range(self.random.randint(1, 3) * (fault in faults)):
                self.clock.at(self.exchange.some_time(), begin)

    @property
    def now_ns(self):
        """By the desk's own clock, which also stamps the records."""
        return self.clock.now_ns + self._offset_ns

    def play(self):
        self.clock.run_until(_END_NS)
        self._check_the_end()
        return self

    def on_news(self, news):
        record = packed(news, self.now_ns, next(self._sequence), self.by_order)
        self._when_connected(self._feed, record, news, self.now_ns)

    def on_report(self, name, *terms):
        self._when_up(self._report, name, terms)

    def lose_the_feed(self, length_ns):
        self._feed_backlog = []
        self.clock.after(length_ns, self._regain_the_feed)

    # The gateway

    def _when_connected(self, *call):
        if self._feed_backlog is None:
            self._when_up(*call)
        else:
            self._feed_backlog.append(call)

    def _when_up(self, call, *arguments):
        if self._backlog is None:
            call(*arguments)
        else:
            self._backlog.append((call, arguments))

    def _feed(self, record, news, time_ns):
        self._records.append(record)
        if isinstance(news, bool):
            self._is_halted = not news
        else:
            self._volume += news.others_lots
            self._touches.append((time_ns, news.others_touch))
        for _ in range(1 + ("doubles" in self.faults)):
            self._call(self.policy.feed, record)

    def _report(self, name, terms):
        order_id, *others = terms
        self._call(getattr(self.policy, name), str(order_id) if order_id % 3 else order_id, *others)

    def _tick(self):
        if self._backlog is None:
            self._call(self.policy.tick, self.now_ns)
            self._start_a_parent()
        self.clock.after(_TICK_NS * (1 if self.clock.now_ns < CLOSE_NS + 2 * SECOND else 4), self._tick)

    def _call(self, method, *arguments):
        try:
            result = method(*arguments)
        except foxrl.FoxrlError as error:
            self._on_stop(error)
            return
        if hasattr(result, "state"):
            self._check_decision(result)
        requests = getattr(result, "requests", result) or ()
        if requests and self.exchange.happens("kills", 0.05) and self._backlog is None:
            self._kill()  # between saving and sending
            return
        for request in requests:
            self._check_request(request)
            self.sent.append(request)
            self.exchange.submit(request, self._parent)

    def _on_stop(self, error):
        self.stops.append(error)
        if not self._is_stopped:
            self._is_stopped = True
            self._call(self.policy.pause)
            if self.random.random() < 0.5:
                self.clock.after(self.random.randrange(3 * SECOND), self._when_up, self._reconcile)

    def _reconcile(self):
        if self.clock.now_ns < CLOSE_NS - 3 * SECOND and self.now_ns < CLOSE_NS - 3 * SECOND:
            self.exchange.cancel_all()
            if not self.kind.has_parent:
                self.exchange.positions[0] = 0  # the operator has closed it
            self.policy.reconcile(self.exchange.positions[self._parent])
            self._is_stopped, self._was_reconciled, self._started_ns = False, True, None
            self._catch_up([])

    def _start_a_parent(self):
        policy, draws = self.policy, self.random
        is_free = not (self._is_stopped or policy.is_active or policy.open_orders)
        if not (
            self.kind.has_parent and is_free and self.now_ns < CLOSE_NS - 3 * SECOND and draws.random() < 0.3
        ):
            return
        self._check_the_parent()
        side, lots = draws.choice([1, -1]), draws.randint(5, 30)
        touch = self._touches[-1][1][side < 0] if self._touches else None
        self._limit_price = (
            (touch + side * draws.randint(0, 6)) / 4 if touch and draws.random() < 0.3 else None
        )
        deadline = draws.choice([None, None, "3s", "30s", max(self.now_ns, OPEN_NS) + 4 * SECOND])
        try:
            policy.start(side, lots, deadline, self._limit_price)
        except foxrl.FoxrlError as error:
            assert "has passed" in str(error) and "steps the clock" in self.faults
            return
        self._parent, self._volume, self._started_ns = self._parent + 1, 0, self.now_ns
        self._bounds = min(side * lots, 0), max(side * lots, 0)
        self._unfilled_before = policy.warnings.get("close_unfilled", 0)

    # Faults on the desk's side

    def _kill(self):
        if self._backlog is None:
            self._backlog, state = [], json.dumps(self.policy.save())
            self.clock.after(self.random.choice([0, SECOND // 10, 3 * SECOND]), self._restore, state)

    def _restore(self, state):
        self.policy.restore(json.loads(state))
        backlog, self._backlog = self._backlog, None
        self._catch_up([*backlog, (lambda: self._call(self.policy.tick, self.now_ns), ())])

    def _regain_the_feed(self):
        backlog, self._feed_backlog = self._feed_backlog, None
        self._when_up(self._catch_up, [(call, arguments) for call, *arguments in backlog])

    def _catch_up(self, backlog):
        """The policy must not act on what is long past."""
        self._backlogs += 1
        self._call(self.policy.pause)
        for call, arguments in backlog:
            self._when_up(call, *arguments)
        self._when_up(self._go_on)

    def _go_on(self):
        self._backlogs -= 1
        if not (self._backlogs or self._is_stopped):
            self.policy.resume()

    def _step(self):
        self._latest_ns = max(self._latest_ns, self.now_ns)
        self._offset_ns += self.random.choice([-3000, -400, -20, 400, 3000]) * MS
        self._when_up(lambda: self._call(self.policy.tick, self.now_ns))  # a report carries no time

    def _reconnect(self):
        for record in self._records[-self.random.randint(1, 300) :]:
            self._when_connected(self._call, self.policy.feed, record)

    # The promises

    def _require(self, holds, promise, *details):
        if not holds:
            self.broken.setdefault(promise, ((self.clock.now_ns - OPEN_NS) / SECOND, *details))

    def _check_decision(self, decision):
        if decision.action is not None:
            self.decisions.append(decision)
        if not any(request.kind == "limit" for request in decision.requests) or decision.action is None:
            return
        seen = np.frombuffer(self.policy._decider._row.row, ROW)["touch"][0, :, 0].tolist()
        touches = list(self._touches)
        first = max(
            [at for at, (ns, _) in enumerate(touches) if ns < decision.time_ns - _MEMORY_NS], default=0
        )
        for place, side in enumerate((1, -1)):
            best = max((side * touch[place] for _, touch in touches[first:] if touch[place]), default=-np.inf)
            self._require(
                side * seen[place] <= best, "no order is priced off our own", seen, decision.requests
            )

    def _check_request(self, request):
        kind, _, side, lots, price = request
        exchange = self.exchange
        if kind == "cancel":
            return
        is_in_session = (
            max(self.now_ns, self._latest_ns) >= OPEN_NS and self.now_ns < CLOSE_NS and not self._is_halted
        )
        self._require(is_in_session, "no order is sent outside the session", request)
        self._require(not self._is_stopped, "a stopped policy only cancels", request)
        if self._limit_price is not None:
            self._require(
                price is not None and side * price <= side * self._limit_price, "the limit price holds"
            )
        if exchange.has_overfilled:
            return
        reached = side * exchange.positions[self._parent] + lots
        reached += sum(order.left for order in exchange.orders.values() if order.request.side == side)
        self._require(reached <= side * self._bounds[side > 0], "no order could pass the limit", request)
        share = self.kind.cap
        self._require(
            reached * (1 - share) <= self._volume * share + 1e-6 or share == 1, "the cap holds", request
        )

    def _check_the_parent(self):
        """One that has ended."""
        if self._started_ns and not self.exchange.has_overfilled:
            left = sum(self._bounds) - self.exchange.positions[self._parent]
            may_be_short = self.kind.cap < 1 or self._limit_price is not None
            has_said_so = self.policy.warnings.get("close_unfilled", 0) > self._unfilled_before
            self._require(
                not left or (may_be_short and has_said_so), "nothing is left undone in silence", left
            )

    def _check_the_end(self):
        exchange, policy = self.exchange, self.policy
        self._require(not exchange.has_self_traded, "we never trade with ourselves")
        self._require(self.faults or not self.stops, "a calm day does not stop the policy", *self.stops)
        is_resting = any(order.left for order in exchange.orders.values())
        if self._is_stopped:
            self._require(not is_resting or "refuses all" in self.faults, "a stopped policy cancels")
        else:
            self._require(not is_resting and not policy.open_orders, "nothing rests in silence")
            is_hidden = exchange.has_overfilled and exchange.lost_reports  # the order seemed complete
            self._require(
                policy.position == exchange.positions[self._parent] or is_hidden, "the position is known"
            )
            self._require(self.kind.has_parent or not policy.position, "nothing is left undone in silence")
            if policy.stage != "waiting":  # for the next session
                self._check_the_parent()
        exchange.faults = set()
        for name, *terms in exchange.lost_reports:
            self._report(name, terms)
        positions = policy.position, exchange.positions[self._parent]
        self._require(positions[0] == positions[1], "the position is the exchange's", positions)

    def check_the_ledger(self):
        """It takes longer than the day itself."""
        fills = self.policy.blotter().query("event == 'fill'")
        bought = (fills["lots"] * np.where(fills["side"] == "buy", 1, -1)).sum()
        self._require(
            self._was_reconciled or bought == self.exchange.positions.total(), "the ledger is whole"
        )
        return self
