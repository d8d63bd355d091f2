"""Brings a policy into line with the cache, before it trades from a new or a loaded state."""

import logging
from typing import TYPE_CHECKING, Any

from foxrl.config.sizes import size_of
from foxrl.errors import FoxrlError
from foxrl.market.records import NANO
from foxrl.nautilus.gateway import Gateway
from foxrl.nautilus.records import lots_in

if TYPE_CHECKING:
    from foxrl.deploy.live import LivePolicy

log = logging.getLogger(__name__)

_PATIENCE_NS, _MOST_CANCELS = 2 * NANO, 8


class Recovery:
    """A stray is an order of the strategy in its instrument that the policy does not know."""

    def __init__(self, strategy: Any, policy: "LivePolicy", gateway: Gateway) -> None:
        self._strategy, self._policy, self._gateway, self._memory = strategy, policy, gateway, gateway.memory
        self.is_done = False
        self._cancels = self._cancel_ns = 0

    def net_lots(self) -> int:
        positions = self._own(self._strategy.cache.positions_open)
        return sum(self._lots(each.quantity) * (1 if each.is_long else -1) for each in positions)

    def advance(self) -> None:
        """It is not done while an order could still change the position. It raises what it cannot mend."""
        cache, policy, memory = self._strategy.cache, self._policy, self._memory
        if strays := self._strays(cache.orders_open) | self._strays(cache.orders_inflight):
            self._cancel(strays)
            return
        lots = size_of(self._unexplained_lots(), policy.lot_size)
        if (lots or memory.was_stopped) and policy.open_orders:
            return
        self.is_done, was_stopped, memory.was_stopped = True, memory.was_stopped, False
        if policy.stage == "failed":
            raise FoxrlError(
                f"The policy had stopped when it was saved, with a position of {policy.position}. Check the "
                "account, and call policy.reconcile(position)."
            )
        if policy.has_parent:
            self._check_parent(lots, was_stopped)
        else:
            self._check_trader(lots, was_stopped)

    def _check_parent(self, lots: float, was_stopped: bool) -> None:
        """The cache cannot tell which parent a fill was for, so none is adopted."""
        policy, config, saved_ns = self._policy, self._strategy.config, self._memory.saved_ns
        strays = self._strays(self._strategy.cache.orders).values() if saved_ns else ()
        has_traded = lots or any(order.filled_qty and order.ts_init > saved_ns for order in strays)
        if policy.is_active and (has_traded or self._gateway.lost):
            cause = (
                f"The cache has fills of this strategy, {lots:+} lots net, that the policy does not know"
                if has_traded
                else f"The cache lacks the orders {self._gateway.lost}, which may have filled"
            )
            raise FoxrlError(
                f"{cause}. So that it is not worked twice, the parent order is withdrawn at a position of "
                f"{policy.position}. Check the account, and give what is left to policy.start()."
            )
        if was_stopped and policy.stage == "idle" and abs(policy.position) != config.lots:
            log.error(
                "An earlier release saved this state, and ended the parent order when the strategy stopped. "
                "It cannot go on from its position of %s. Give any lots that are left to policy.start().",
                policy.position,
            )

    def _check_trader(self, lots: float, was_stopped: bool) -> None:
        policy = self._policy
        if self._gateway.lost:
            log.warning("The cache lacks the orders %s. They count as cancelled.", self._gateway.lost)
        if lots:
            log.warning("The cache has %+g lots that the policy did not know. It takes them over.", lots)
            policy.reconcile(policy.position + lots)
        elif policy.position and self._is_cache_new():
            log.warning("The cache has no position. The policy keeps its saved one of %s.", policy.position)
        if policy.stage == "idle" and was_stopped:
            policy.start()
        elif policy.stage == "idle":
            log.warning("The policy is stopped, and does not trade until policy.start().")

    def _unexplained_lots(self) -> int:
        if self._memory.net_lots is None:
            strays = self._strays(self._strategy.cache.orders).values()
            return sum(self._lots(order.filled_qty) * (1 if order.is_buy else -1) for order in strays)
        return 0 if self._is_cache_new() else self.net_lots() - self._memory.net_lots

    def _lots(self, quantity: Any) -> int:
        return lots_in(quantity.raw, self._policy.lot_size)

    def _is_cache_new(self) -> bool:
        """Then it says nothing against a saved state."""
        return not (self._own(self._strategy.cache.orders) or self._own(self._strategy.cache.positions))

    def _cancel(self, strays: dict[str, Any]) -> None:
        if (now_ns := self._strategy.clock.timestamp_ns()) < self._cancel_ns:
            return
        self._cancels, self._cancel_ns = self._cancels + 1, now_ns + _PATIENCE_NS
        if self._cancels == 1:
            log.warning("The policy does not know the open orders %s. They are cancelled.", list(strays))
        for order in strays.values():
            self._gateway.cancel(order)
        if self._cancels == _MOST_CANCELS + 1:
            raise FoxrlError(
                f"The orders {list(strays)} are still open after {_MOST_CANCELS} cancels. Cancel them at the "
                "venue, and call policy.start()."
            )

    def _strays(self, query: Any) -> dict[str, Any]:
        named = ((order.client_order_id.value, order) for order in self._own(query))
        return {name: order for name, order in named if name not in self._memory.orders}

    def _own(self, query: Any) -> list[Any]:
        return query(instrument_id=self._strategy.config.instrument_id, strategy_id=self._strategy.id)
