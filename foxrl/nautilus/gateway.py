"""Sends a policy's requests, and tells it what the cache knows of its orders."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from nautilus_trader.core.uuid import UUID4
from nautilus_trader.execution.messages import CancelOrder
from nautilus_trader.model.enums import OrderSide, OrderStatus, TimeInForce
from nautilus_trader.model.events import OrderCancelRejected, OrderFilled, OrderInitialized
from nautilus_trader.model.identifiers import ClientOrderId

from foxrl.config.sizes import size_of
from foxrl.deploy.decisions import Request
from foxrl.nautilus.memory import Memory, Sent
from foxrl.nautilus.records import lots_in

if TYPE_CHECKING:
    from foxrl.deploy.live import LivePolicy


class Gateway:
    """`guarded` makes a call of the policy, and gives None if that fails.

    Every fill is reported before its order's end, so no report needs the order's total.
    """

    def __init__(
        self, strategy: Any, policy: "LivePolicy", guarded: Callable[..., Any], memory: Memory
    ) -> None:
        self._strategy, self._policy, self._guarded, self.memory = strategy, policy, guarded, memory
        self._names = {sent.order_id: name for name, sent in memory.orders.items()}
        self.due: deque[Request] = deque()
        self.lost: list[str] = []  # open orders that the cache did not have
        self._is_sending = False

    def send(self, requests: Iterable[Request] = ()) -> None:
        """In turn, since an answer can come at once, and with it the cancel of an order that is still due."""
        self.due.extend(requests)
        if self._is_sending:
            return
        self._is_sending = True
        try:
            while self.due:
                request = self.due.popleft()
                if request.kind == "cancel":
                    self._withdraw(request.order_id)
                else:
                    self._submit(request)
        finally:
            self._is_sending = False

    def on_event(self, event: Any) -> None:
        name = event.client_order_id.value
        # An order is announced before it is in the cache.
        if (sent := self.memory.orders.get(name)) and not isinstance(event, OrderInitialized):
            self._catch_up(name)
            if isinstance(event, OrderCancelRejected) and sent.order_id in self._policy.open_orders:
                self._report(self._policy.cancel_rejected, sent.order_id)
            self.send()

    def catch_up(self) -> None:
        """With all that happened since the state was saved. It forgets what the cache has forgotten."""
        for name in list(self.memory.orders):
            if not self._catch_up(name):
                self._names.pop(self.memory.orders.pop(name).order_id)
        self.send()

    def cancel(self, order: Any) -> None:
        strategy = self._strategy
        if not order.is_pending_cancel:
            strategy.cancel_order(order)
            return
        # The last cancel may have been lost, and `cancel_order` would not send another.
        ids = order.trader_id, order.strategy_id, order.instrument_id, order.client_order_id
        command = CancelOrder(*ids, order.venue_order_id, UUID4(), strategy.clock.timestamp_ns())
        strategy.msgbus.send("ExecEngine.execute", command)

    def _withdraw(self, order_id: int) -> None:
        name = self._names.get(order_id)
        if name and (order := self._catch_up(name)) and not order.is_closed:
            self.cancel(order)

    def _submit(self, request: Request) -> None:
        strategy, (kind, order_id, side, lots, price) = self._strategy, request
        instrument, factory = strategy.cache.instrument(strategy.config.instrument_id), strategy.order_factory
        terms = instrument.id, OrderSide.BUY if side > 0 else OrderSide.SELL, instrument.make_qty(lots)
        time_in_force = TimeInForce.GTC if kind == "limit" else TimeInForce.IOC
        order = (
            factory.market(*terms, time_in_force=time_in_force)
            if price is None
            else factory.limit(*terms, instrument.make_price(price), time_in_force=time_in_force)
        )
        name = self._names[order_id] = order.client_order_id.value
        self.memory.orders[name] = Sent(order_id)
        strategy.submit_order(order)

    def _catch_up(self, name: str) -> Any:
        """Gives the cache's order."""
        policy, sent = self._policy, self.memory.orders[name]
        order = self._strategy.cache.order(ClientOrderId(name))
        fills = [event for event in order.events if isinstance(event, OrderFilled)] if order else []
        if sent.fills is None:  # the policy recognises those that an open order has had
            sent.fills = [] if sent.order_id in policy.open_orders else [one.trade_id.value for one in fills]
        for fill in fills:
            if fill.trade_id.value not in sent.fills:
                sent.fills.append(fill.trade_id.value)
                self._report(self._filled, sent.order_id, fill)
        if sent.order_id in policy.open_orders and (not order or order.is_closed):
            self.lost += [name] * (not order)
            is_rejected = order and order.status in (OrderStatus.REJECTED, OrderStatus.DENIED)
            self._report(policy.rejected if is_rejected else policy.cancelled, sent.order_id)
        return order

    def _filled(self, order_id: int, fill: Any) -> tuple[Request, ...]:
        lots = lots_in(fill.last_qty.raw, self._policy.lot_size)
        if self.memory.net_lots is not None:
            self.memory.net_lots += lots if fill.is_buy else -lots
        size = size_of(lots, self._policy.lot_size)
        return self._policy.filled(order_id, size, fill.trade_id.value, fill.last_px.as_decimal())

    def _report(self, call: Callable[..., tuple[Request, ...]], *terms: Any) -> None:
        self.due.extend(self._guarded(call, *terms) or ())
