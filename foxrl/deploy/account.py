"""Turns an exchange's reports into a position and a set of open orders. It sends nothing."""

import math
from collections.abc import Hashable
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from foxrl.deploy.ledger import Ledger
from foxrl.deploy.orders import LiveOrder
from foxrl.deploy.states import OrderState
from foxrl.errors import FoxrlError
from foxrl.messages import Warnings
from foxrl.sim.commands import MOST_LOTS

_REMEMBERED = 1000  # finished orders, whose late and repeated reports are recognised
_MOST_REJECTIONS = 50  # in a row


class Account:
    """`trouble` is what no request can mend. `moves` are the fills and busts since it was last emptied."""

    SAVED = (
        *(("position", int), ("bounds", tuple[int, int]), ("episode", int), ("last_id", int)),
        *(("open", dict[int, LiveOrder]), ("finished", dict[int, LiveOrder])),
        *(("lots_traded", int), ("_rejections", int)),
    )

    def __init__(self, has_parent: bool, ledger: Ledger, warnings: Warnings) -> None:
        self._has_parent, self._ledger, self._warnings = has_parent, ledger, warnings
        self.position, self.bounds, self.episode, self.last_id = 0, (0, 0), 0, 0
        self.open: dict[int, LiveOrder] = {}
        self.finished: dict[int, LiveOrder] = {}
        self.lots_traded = self._rejections = 0
        self.trouble: str | None = None
        self.moves: list[str] = []

    def add(self, order: LiveOrder) -> int:
        self.last_id += 1
        self.open[self.last_id] = order
        self._ledger.ordered(self.last_id, order)
        return self.last_id

    def order(self, order_id: int) -> LiveOrder | None:
        return self.open.get(order_id) or self.finished.get(order_id)

    def room(self, side: int, bounds: tuple[int, int]) -> int:
        """If every open order of that side fills."""
        room = side * (bounds[side > 0] - self.position)
        for order in self.open.values():
            if order.side == side:
                room -= order.left
        return room

    def filled(self, named: Any, lots: Any, fill_id: Hashable | None, price: Any) -> None:
        lots, price = _lots(lots, "A fill", 1), _price(price)
        order_id, order = self._find(named)
        name = None if fill_id is None else str(fill_id)
        if not order:
            self.trouble = f"A fill of {lots} lots names the order {named!r}, which the policy does not know."
        elif name in order.fills:
            self._warnings.add("duplicate_fill", f"The fill {name} of order {order_id} came again.")
        elif order.state is OrderState.RECONCILED:
            self._warnings.add("late_fill", f"Order {order_id} was reconciled, so its fill is not added.")
        elif name is None and order.reported + lots > order.lots:
            self.trouble = (
                f"A fill of {lots} lots is more than order {order_id} had left. Without a fill_id it may be "
                "a repeat or an overfill, so it is not counted."
            )
        else:
            self._add_fill(order_id, order, lots, name, price)

    def busted(self, named: Any, lots: Any, fill_id: Hashable) -> None:
        lots, (order_id, order), name = _lots(lots, "A bust", 1), self._find(named), str(fill_id)
        if order and name in order.busted:
            return
        if not order or order.state is OrderState.RECONCILED:
            self.trouble = f"A bust of {lots} lots names the order {named!r}, which is no longer followed."
            return
        before = order.filled
        if name not in order.fills:  # the bust has overtaken its fill
            self._record_fill(order_id, order, lots, name, None)
        order.busted.add(name)
        self._warnings.add("bust", f"The fill {name} of order {order_id} was busted.", always=True)
        self._ledger.busted(self._episode_of(order), order_id, order, *order.fills[name])
        self._move(order_id, order, order.filled - before - order.fills[name][0], "bust")

    def answered(self, named: Any, report: str, filled_lots: Any = None) -> None:
        """It was cancelled, rejected, or its cancel was refused. `filled_lots` are all that it has had."""
        stated = 0 if filled_lots is None else _lots(filled_lots, "A total", 0)
        order_id, order = self._find(named)
        if not order and stated:
            self.trouble = (
                f"{stated} lots of the order {named!r} were filled, and the policy does not know it."
            )
        elif not order:
            self._warnings.add("unknown_order", f"The policy does not know the order {named!r}.")
        elif order.state is not OrderState.RECONCILED:
            if (missing := stated - order.filled) > 0:
                order.stated = stated
                self._ledger.filled(self._episode_of(order), order_id, order, missing, None, is_stated=True)
                self._move(order_id, order, missing, "fill")
            if order.is_open:
                self._on_answer(order_id, order, report)

    def reconcile(self, position: int) -> None:
        for order_id, order in [*self.finished.items(), *self.open.items()]:
            if order.is_open:
                self._ledger.cancelled(order_id, order)
            self._on(order_id, order, "reconcile")
        self._ledger.reconciled(self.episode, position - self.position)
        self.position, self._rejections = position, 0

    def _on_answer(self, order_id: int, order: LiveOrder, report: str) -> None:
        if report == "refusal":
            self._warnings.add("cancel_rejected", f"The cancel of order {order_id} was rejected.")
            order.on("refusal")
            return
        order.is_rejected = report == "rejection"
        self._rejections = self._rejections + 1 if order.is_rejected else 0
        if order.is_rejected:
            self._warnings.add("rejected", f"Order {order_id} was rejected.")
        if self._rejections >= _MOST_REJECTIONS:
            self.trouble = f"The exchange has rejected {self._rejections} orders in a row."
        self._ledger.cancelled(order_id, order)
        self._on(order_id, order, "gone")

    def _add_fill(self, order_id: int, order: LiveOrder, lots: int, name: str | None, price: Any) -> None:
        before = order.filled
        self._record_fill(order_id, order, lots, name, price)
        if not (more := order.filled - before):
            return
        if order.filled > order.lots:
            self._warnings.add("overfill", f"Order {order_id} of {order.lots} lots got {order.filled}.", True)
        elif not order.is_open:
            self._warnings.add("late_fill", f"Order {order_id} was filled after it was reported gone.")
        self._move(order_id, order, more, "fill")

    def _record_fill(self, order_id: int, order: LiveOrder, lots: int, name: str | None, price: Any) -> None:
        self._ledger.take_back_stated(order_id, min(lots, order.filled - order.reported))
        self._ledger.filled(self._episode_of(order), order_id, order, lots, price)
        order.reported += lots
        if name is not None:
            order.fills[name] = lots, price

    def _move(self, order_id: int, order: LiveOrder, lots: int, move: str) -> None:
        self.lots_traded += max(lots, 0)
        self._rejections = 0
        if order.filled >= order.lots:
            self._on(order_id, order, "last_fill")
        if not lots:
            return
        if self._episode_of(order) != self.episode:
            self._warnings.add("late_fill", f"Order {order_id} belongs to an earlier parent order.")
            self.trouble = f"A {move} of order {order_id} changes an earlier parent order by {lots} lots."
            return
        self.position += order.side * lots
        self.moves.append(move)
        if not self.bounds[0] <= self.position <= self.bounds[1]:
            self.trouble = (
                f"A {move} of order {order_id} has put the position outside {self.bounds[0]} to "
                f"{self.bounds[1]}."
            )

    def _episode_of(self, order: LiveOrder) -> int:
        """A trader's position runs on from one episode to the next."""
        return order.episode if self._has_parent else self.episode

    def _on(self, order_id: int, order: LiveOrder, event: str) -> None:
        order.on(event)
        if self.open.pop(order_id, None):
            self.finished[order_id] = order
            if len(self.finished) > _REMEMBERED:
                del self.finished[next(iter(self.finished))]

    def _find(self, named: Any) -> tuple[int, LiveOrder | None]:
        """FIX gives ids as text."""
        with suppress(TypeError, ValueError):
            order_id = int(named if isinstance(named, str | bytes) else whole(named))
            return order_id, self.order(order_id)
        return 0, None


def whole(number: Any) -> int:
    if isinstance(number, Integral) or (isinstance(number, Real | Decimal) and float(number).is_integer()):
        return int(number)  # type: ignore[arg-type]
    raise ValueError(number)


def _lots(lots: Any, what: str, fewest: int) -> int:
    with suppress(ValueError):
        if fewest <= (count := whole(lots)) <= MOST_LOTS:
            return count
    raise FoxrlError(f"{what} of {lots!r} lots is not possible. Give whole lots, {fewest} or more.")


def _price(price: Any) -> float | None:
    if price is not None and not (isinstance(price, Real | Decimal) and math.isfinite(price)):
        raise FoxrlError(f"A fill's price of {price!r} is not possible. Give a number, or None.")
    return None if price is None else float(price)
