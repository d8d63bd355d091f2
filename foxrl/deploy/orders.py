"""A policy's orders at a real exchange, by id. It turns decisions into requests, and reports into an account.

An order can fill until the exchange says that it is gone. So a new order is held back while it could pass the
position limit together with those that are still open.
"""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import NamedTuple

from foxrl.deploy.accounts import ESTIMATED, NO_ORDER, RealAccount
from foxrl.deploy.decisions import Order, Request
from foxrl.errors import FoxrlError
from foxrl.market.records import NANO
from foxrl.messages import Warnings
from foxrl.sim.commands import MOST_LEGS
from foxrl.sim.config import SimConfig

_REMEMBERED = 1000  # finished orders, whose late and repeated fills are recognised


class Sent(NamedTuple):
    leg: int
    kind: str  # market, limit or close
    side: int
    lots: int  # not yet filled
    price: float | None
    joins_ns: int  # when it should reach the exchange; 0 once a row has seen it there
    is_cancelling: bool = False
    fill_ids: tuple[str, ...] = ()


class Closing(NamedTuple):
    position: int  # to reach
    price: float | None


class OrderTracker:
    """`bounds` are those of the position. `now_ns` is kept up to date by the caller."""

    SAVED = (
        *("position", "bounds", "is_halted", "now_ns", "_allowed"),
        *("open", "_finished", "_held", "_closing", "_last_id"),
    )

    def __init__(self, sim_config: SimConfig, warnings: Warnings) -> None:
        self._latency_ns, self._tick_size = (
            sim_config.costs.latency_ns,
            sim_config.market.feed.tick_nano / NANO,
        )
        self._has_parent, self._warnings = bool(sim_config.mandate.opening_lots), warnings
        self.position, self.is_halted, self.now_ns, self._last_id = 0, False, 0, 0
        self.bounds = self._allowed = (0, 0)
        self.open: dict[int, Sent] = {}
        self._finished: dict[int, Sent] = {}
        self._held: dict[int, Order] = {}  # by leg
        self._closing: Closing | None = None

    def account_at(self, time_ns: int) -> RealAccount:
        """As the policy means it to be. A row at that time sees the orders that have reached the exchange."""
        orders, in_flight = [NO_ORDER] * MOST_LEGS, 0
        every = self.open
        if self._held:
            every = every | {-1 - leg: Sent(leg, *order, time_ns) for leg, order in self._held.items()}
        for order_id, (leg, kind, side, lots, price, joins_ns, is_cancelling, _) in every.items():
            if kind != "limit":
                in_flight += side * lots
            elif not is_cancelling:
                orders[leg] = side * lots, round((price or 0) / self._tick_size), ESTIMATED, joins_ns
                if 0 < joins_ns <= time_ns and order_id in self.open:
                    self.open[order_id] = self.open[order_id]._replace(joins_ns=0)
        return RealAccount(self.position, in_flight, orders)

    def follow(self, orders: Sequence[Order], allowed: tuple[int, int]) -> list[Request]:
        """A decision's orders. A participation cap makes `allowed` narrower than the bounds."""
        self._allowed = allowed
        requests: list[Request] = []
        for leg, order in enumerate(orders):
            if order.order == "close":
                intended = self.position + self.account_at(0).lots_in_flight + order.side * order.lots
                self._closing = Closing(intended * self._has_parent, order.price)
            if order.order == "wait":
                continue
            self._held.pop(leg, None)
            resting = self._resting(leg)
            if resting and _keeps(order, self.open[resting[0]]):
                continue
            requests += map(self._cancel, resting)
            if order.lots and order.order != "close":
                self._held[leg] = order
        return requests + self._release() if self._held or self._closing else requests

    def withdraw(self, ends_closing: bool = False) -> list[Request]:
        """Cancels all that rests or is held back."""
        self._held, self._closing = {}, None if ends_closing else self._closing
        return list(map(self._cancel, self._resting()))

    def filled(self, order_id: int, lots: int, fill_id: Hashable | None) -> list[Request]:
        if not isinstance(lots, Real) or not lots > 0 or lots % 1:
            raise FoxrlError(
                f"A fill of {lots!r} lots is not possible. Give the whole lots of this fill alone, above 0."
            )
        if not (order := self._known(order_id, "fill")):
            return []
        if fill_id is not None and str(fill_id) in order.fill_ids:
            return self._ignored("duplicate_fill", f"The fill {fill_id} of order {order_id} came again")
        if lots > order.lots:
            return self._ignored(
                "duplicate_fill", f"Order {order_id} had {order.lots} lots left, and got a fill of {lots}"
            )
        position = self.position + order.side * int(lots)
        if not self.bounds[0] <= position <= self.bounds[1]:
            self.is_halted = True
            raise FoxrlError(
                f"A late fill of order {order_id} would make the position {position}, outside "
                f"{self.bounds[0]} to {self.bounds[1]}. The policy now only cancels and closes. Cancel its "
                "orders, bring the position within the limit, and call policy.reconcile(position)."
            )
        fill_ids = (*order.fill_ids, *[str(fill_id)] * (fill_id is not None))
        self.position, order = position, order._replace(lots=order.lots - int(lots), fill_ids=fill_ids)
        if order_id in self._finished:
            self._finished[order_id] = order
            self._warnings.add(
                "late_fill", f"Order {order_id} was filled after it was reported gone. The fill counts."
            )
            return self.withdraw() if self._room(order.side, self.bounds) < 0 else []
        self.open[order_id] = order
        return [] if order.lots else self._finish(order_id)

    def gone(self, order_id: int, report: str) -> list[Request]:
        """Cancelled or rejected."""
        if not (order := self._known(order_id, report)) or order_id in self._finished:
            return []
        if report == "reject":
            self._warnings.add("rejected", f"Order {order_id} was rejected.")
        if order.kind == "close":  # sending it again could go on without end
            self._closing = None
            self._warnings.add(
                "close_unfilled",
                f"The close, order {order_id}, left {order.lots} lots unfilled.",
                always=True,
            )
        return self._finish(order_id)

    def cancel_rejected(self, order_id: int) -> list[Request]:
        """The order counts as working again, so that a later decision can cancel it."""
        if (order := self._known(order_id, "rejected cancel")) and order_id in self.open:
            self._warnings.add("cancel_rejected", f"The cancel of order {order_id} was rejected.")
            self.open[order_id] = order._replace(is_cancelling=False)
            self._held.pop(order.leg, None)
        return []

    def reset(self, position: int, bounds: tuple[int, int]) -> None:
        """Forgets every order."""
        if not isinstance(position, Real) or position % 1 or not bounds[0] <= position <= bounds[1]:
            raise FoxrlError(
                f"This policy knows whole positions from {bounds[0]} to {bounds[1]}, and not {position!r}."
            )
        self.position, self.bounds, self.is_halted = int(position), bounds, False
        self.open, self._finished, self._held, self._closing = {}, {}, {}, None

    def _release(self) -> list[Request]:
        requests = []
        for leg, (kind, side, lots, price) in list(self._held.items()):
            room = self._room(side, self._allowed)
            if lots > room and any(
                order.is_cancelling and order.side == side for order in self.open.values()
            ):
                continue
            del self._held[leg]
            if lots <= room or (self._has_parent and room > 0):
                requests.append(self._send(leg, kind, side, min(lots, room), price))
        if self._closing:
            wanted, price = self._closing
            side = 1 if wanted > self.position else -1
            reverses = self._has_parent and side * sum(self.bounds) < 0
            if (lots := self._room(side, (wanted, wanted))) > 0 and not reverses:
                requests.append(self._send(0, "close", side, lots, price))
            if not self.open:
                self._closing = None
        return requests

    def _room(self, side: int, bounds: tuple[int, int]) -> int:
        """If every open order of that side fills."""
        room = side * (bounds[side > 0] - self.position)
        for order in self.open.values():
            room -= order.lots * (order.side == side)
        return room

    def _resting(self, leg: int | None = None) -> list[int]:
        return [
            order_id
            for order_id, order in self.open.items()
            if order.kind == "limit" and not order.is_cancelling and leg in (None, order.leg)
        ]

    def _send(self, leg: int, kind: str, side: int, lots: int, price: float | None) -> Request:
        self._last_id += 1
        self.open[self._last_id] = Sent(leg, kind, side, lots, price, self.now_ns + self._latency_ns)
        return Request("limit" if kind == "limit" else "market", self._last_id, side, lots, price)

    def _cancel(self, order_id: int) -> Request:
        order = self.open[order_id] = self.open[order_id]._replace(is_cancelling=True)
        return Request("cancel", order_id, order.side, order.lots, order.price)

    def _finish(self, order_id: int) -> list[Request]:
        self._finished[order_id] = self.open.pop(order_id)
        if len(self._finished) > _REMEMBERED:
            del self._finished[next(iter(self._finished))]
        return self._release()

    def _known(self, order_id: int, report: str) -> Sent | None:
        if not (order := self.open.get(order_id) or self._finished.get(order_id)):
            self._ignored(
                "unknown_order", f"A {report} names the order {order_id!r}, which the policy does not know"
            )
        return order

    def _ignored(self, kind: str, cause: str) -> list[Request]:
        self._warnings.add(kind, f"{cause}. It is ignored.")
        return []


def _keeps(wanted: Order, resting: Sent) -> bool:
    """A limit order at the same price keeps its place in the queue, unless it is to have fewer lots."""
    return (
        wanted[:2] == ("limit", resting.side)
        and wanted.price == resting.price
        and wanted.lots >= resting.lots
    )
