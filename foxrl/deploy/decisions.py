"""What a live policy tells a gateway, and what it is told. docs/handover.md describes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Order(NamedTuple):
    """For one slot."""

    order: str
    side: int = 0
    lots: int = 0
    price: float | None = None


class Decision(NamedTuple):
    time_ns: int
    step: int
    order: str
    side: int
    lots: int
    price: float | None
    position: int
    action: Any
    state: dict[str, float]


class MultiOrderDecision(NamedTuple):
    """Of a policy with several slots, such as a bid and an ask."""

    time_ns: int
    step: int
    orders: tuple[Order, ...]
    position: int
    action: Any
    state: dict[str, float]


class Account(NamedTuple):
    """As it stands at a real exchange. Lots are positive when bought. The last three may be by slot."""

    position: int = 0
    lots_in_flight: int = 0
    working_lots: int | Sequence[int] = 0
    working_price: float | Sequence[float] = 0.0
    queue_ahead: float | Sequence[float] = 0.0
