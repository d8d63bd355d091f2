"""What a live policy tells a gateway, and what it is told. docs/live.md describes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Order(NamedTuple):
    """For one leg."""

    order: str
    side: int = 0
    lots: int = 0
    price: float | None = None


class Request(NamedTuple):
    """One message for the exchange. A market order with a price is immediate-or-cancel at that price."""

    kind: str  # market, limit or cancel
    order_id: int
    side: int
    lots: int
    price: float | None


class _OneOrder(NamedTuple):
    time_ns: int
    step: int
    order: str
    side: int
    lots: int
    price: float | None
    position: int
    action: Any
    state: dict[str, float]


class _SeveralOrders(NamedTuple):
    time_ns: int
    step: int
    orders: tuple[Order, ...]
    position: int
    action: Any
    state: dict[str, float]


class Decision(_OneOrder):
    requests: tuple[Request, ...] = ()  # no field, so that a decision unpacks as it always has


class MultiOrderDecision(_SeveralOrders):
    """Of a policy with several legs, such as a bid and an ask."""

    requests: tuple[Request, ...] = ()


class Account(NamedTuple):
    """As it stands at a real exchange. Lots are positive when bought. The last three may be by leg."""

    position: int = 0
    lots_in_flight: int = 0
    working_lots: int | Sequence[int] = 0
    working_price: float | Sequence[float] = 0.0
    queue_ahead: float | Sequence[float | None] | None = 0.0  # None: the policy estimates it
