"""What a live policy tells a gateway. docs/live.md describes it."""

from dataclasses import dataclass
from typing import NamedTuple

from foxrl.errors import FoxrlError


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


@dataclass(frozen=True)
class Decision:
    """`order`, `side`, `lots` and `price` are those of the first leg, which also has any close."""

    time_ns: int
    step: int
    orders: tuple[Order, ...]
    position: int
    action: int | tuple[float, ...] | None
    state: dict[str, float]
    requests: tuple[Request, ...] = ()

    @property
    def order(self) -> str:
        return self.orders[0].order

    @property
    def side(self) -> int:
        return self.orders[0].side

    @property
    def lots(self) -> int:
        return self.orders[0].lots

    @property
    def price(self) -> float | None:
        return self.orders[0].price


class PolicyStopped(FoxrlError):
    """Raised once, for what the policy cannot mend. It then only cancels, until `reconcile`."""

    def __init__(self, cause: str, position: float = 0, open_orders: tuple[int, ...] = ()) -> None:
        super().__init__(cause, position, open_orders)
        self.cause, self.position, self.open_orders = cause, position, open_orders

    def __str__(self) -> str:
        return (
            f"{self.cause} The policy has stopped, with a position of {self.position} and the open orders "
            f"{list(self.open_orders)}. Send the cancels of policy.stop(), check the account at the "
            "exchange, and call policy.reconcile(position)."
        )
