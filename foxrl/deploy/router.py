"""Makes the requests that bring the orders at the exchange into line with those that the policy wants.

An order can fill until the exchange says that it is gone. So a new one is held back while it could pass a
limit together with those that are still open, or trade with one of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from foxrl.deploy.account import Account
from foxrl.deploy.decisions import Order, Request
from foxrl.deploy.episode import RealAccount
from foxrl.deploy.orders import LiveOrder
from foxrl.deploy.states import OrderState
from foxrl.market.records import ASK, BID, END_OF_TIME_NS, NANO
from foxrl.market.streaming import RowStream
from foxrl.sim.commands import MOST_LEGS
from foxrl.sim.config import SimConfig

_MOST_TRIES = 8  # of a cancel or a close
_FIRST_PAUSE_NS, _PATIENCE_NS = NANO // 20, 2 * NANO  # before another try; for an answer
_NO_ORDER = 0, 0, 0


@dataclass
class Closing:
    price: float | None  # a parent's limit
    orders: list[int] = field(default_factory=list)  # that are unanswered
    tries: int = 0  # in a row that filled nothing
    next_ns: int = 0
    is_beyond_price: bool = False


class Router:
    """`allowed` gives the bounds of the position, which a cap on participation narrows."""

    SAVED = (("_held", dict[int, Order]), ("closing", Closing | None))

    def __init__(
        self,
        sim_config: SimConfig,
        account: Account,
        stream: RowStream,
        allowed: Callable[[], tuple[int, int]],
    ) -> None:
        self._account, self._stream, self._allowed = account, stream, allowed
        self._latency_ns = sim_config.costs.latency_ns
        self._tick_size = sim_config.market.feed.tick_nano / NANO
        self._has_parent = bool(sim_config.mandate.opening_lots)
        self._min_order = sim_config.mandate.min_order
        self._held: dict[int, Order] = {}  # by leg
        self.closing: Closing | None = None

    def account_at(self, time_ns: int) -> RealAccount:
        """As the policy means it to be. A row at that time sees the orders that have reached the exchange."""
        legs, in_flight = [_NO_ORDER] * MOST_LEGS, 0
        for order in self._account.open.values():
            if order.kind != "limit":
                in_flight += order.side * order.left
            elif order.state is OrderState.WORKING:
                legs[order.leg] = order.side * order.left, self._ticks(order.price), order.joins_ns
                if order.joins_ns <= time_ns:
                    order.joins_ns = 0
        for leg, (kind, side, lots, price) in self._held.items():
            if kind == "limit":
                legs[leg] = side * lots, self._ticks(price), time_ns
            else:
                in_flight += side * lots
        return RealAccount(self._account.position, in_flight, legs)

    def follow(self, orders: Sequence[Order]) -> None:
        """A decision's orders. A close only withdraws here, and `closing` does the rest."""
        for leg, wanted in enumerate(orders):
            if wanted.order == "wait":
                continue
            self._held.pop(leg, None)
            is_kept = False
            for order in self._account.open.values():
                if order.leg == leg and order.kind == "limit" and order.state is OrderState.WORKING:
                    is_kept = _keeps(wanted, order)
                    if not is_kept:
                        _withdraw(order)
            if wanted.lots and not is_kept and wanted.order != "close":
                self._held[leg] = wanted

    def withdraw(self) -> None:
        """All that rests or is held back."""
        self._held.clear()
        for order in self._account.open.values():
            if order.kind == "limit" and order.state is OrderState.WORKING:
                _withdraw(order)

    def cancel_again(self, even_unanswered: bool) -> None:
        """Without a pause."""
        for order in self._account.open.values():
            if order.state is OrderState.UNWANTED or even_unanswered:
                order.cancel_ns = 0

    def refused(self, order: LiveOrder) -> None:
        order.cancel_ns = self._stream.now_ns + _pause_ns(order.cancels)

    @property
    def is_busy(self) -> bool:
        return bool(self._account.open or self._held or self.closing)

    def lots_to_close(self) -> int:
        """Positive to buy. A parent's limit price or cap may leave it short."""
        position, side = self._account.position, 1 if sum(self._account.bounds) > 0 else -1
        if not self._has_parent:
            return -position
        is_beyond_price = self.closing and self.closing.is_beyond_price
        return 0 if is_beyond_price else side * max(side * (self._allowed()[side > 0] - position), 0)

    def requests(self, may_trade: bool, is_patient: bool) -> list[Request]:
        """Those that are due. While it `is_patient`, as in a halt, no cancel is given up on."""
        requests, now_ns = [], self._stream.now_ns
        for order_id, order in self._account.open.items():
            if order.cancel_ns > now_ns:
                continue
            if order.cancels >= _MOST_TRIES:
                self._account.trouble = f"Order {order_id} is still open after {order.cancels} cancels."
            order.on("send_cancel")
            order.cancels, order.cancel_ns = (
                min(order.cancels + 1, _MOST_TRIES - is_patient),
                now_ns + _PATIENCE_NS,
            )
            requests.append(Request("cancel", order_id, order.side, order.left, order.price))
        if self.closing:
            self._review(self.closing)
        if may_trade and not self._account.trouble:
            if self._held:
                requests += self._release()
            if self.closing and now_ns >= self.closing.next_ns:
                requests += self._close(self.closing)
        return requests

    def _release(self) -> list[Request]:
        requests, others = [], self._account.open.values()
        for leg, (kind, side, lots, price) in list(self._held.items()):
            room = self._account.room(side, self._allowed())
            is_crowded = lots > room and any(
                order.side == side and order.state is not OrderState.WORKING for order in others
            )
            if is_crowded or self._meets_ours(side, price):
                continue
            del self._held[leg]
            left = abs(sum(self._account.bounds) - self._account.position)
            if lots <= room or (self._has_parent and room >= min(self._min_order, max(left, 1))):
                requests.append(self._send(leg, kind, side, min(lots, room), price))
        return requests

    def _close(self, closing: Closing) -> list[Request]:
        wanted = self.lots_to_close()
        side, target = (wanted > 0) - (wanted < 0), self._account.position + wanted
        lots = self._account.room(side, (target, target))
        if lots <= 0 or self._meets_ours(side, closing.price):
            return []
        request = self._send(0, "close", side, lots, closing.price)
        closing.orders.append(request.order_id)
        return [request]

    def _review(self, closing: Closing) -> None:
        """What has become of its orders."""
        for order_id in [each for each in closing.orders if each not in self._account.open]:
            closing.orders.remove(order_id)
            order = self._account.order(order_id)
            if not order or order.state is not OrderState.GONE:
                continue
            closing.tries = 2 if order.filled else closing.tries + 1  # a pause lets a thin book refill
            closing.next_ns = self._stream.now_ns + _pause_ns(closing.tries)
            closing.is_beyond_price = closing.price is not None and not (order.filled or order.is_rejected)
            if closing.tries >= _MOST_TRIES and not closing.is_beyond_price:
                self._account.trouble = f"The close has failed {closing.tries} times."

    def _meets_ours(self, side: int, price: float | None) -> bool:
        for order in self._account.open.values():
            if order.side != side and order.kind == "limit":
                assert order.price is not None
                if price is None or side * (price - order.price) >= 0:
                    return True
        return False

    def _send(self, leg: int, kind: str, side: int, lots: int, price: float | None) -> Request:
        now_ns, rests = self._stream.now_ns, kind == "limit"
        far_touch = self._stream.tape.touch[ASK if side > 0 else BID]
        is_taker = not rests or side * (self._ticks(price) - far_touch) >= 0
        order = LiveOrder(
            leg, kind, side, lots, price, self._account.episode, is_taker, now_ns + self._latency_ns
        )
        # The answer to a cancel tells what became of a market order whose reports were lost.
        order.cancel_ns = END_OF_TIME_NS if rests else now_ns + _PATIENCE_NS
        return Request("limit" if rests else "market", self._account.add(order), side, lots, price)

    def _ticks(self, price: float | None) -> int:
        return round((price or 0) / self._tick_size)


def _withdraw(order: LiveOrder) -> None:
    order.on("withdraw")
    order.cancel_ns = 0


def _pause_ns(tries: int) -> int:
    """The second try follows at once, since no call may come after `stop`. Then each pause doubles."""
    return 0 if tries < 2 else min(_FIRST_PAUSE_NS << (tries - 2), _PATIENCE_NS)


def _keeps(wanted: Order, resting: LiveOrder) -> bool:
    """A limit order at the same price keeps its place in the queue, unless it is to have fewer lots."""
    return (
        wanted[:2] == ("limit", resting.side)
        and wanted.price == resting.price
        and wanted.lots >= resting.left
    )
