"""One order at a real exchange, as its reports have told of it."""

from dataclasses import dataclass, field

from foxrl.deploy.states import NEXT_ORDER_STATE, OrderState
from foxrl.market.records import END_OF_TIME_NS

_OPEN = (OrderState.WORKING, OrderState.UNWANTED, OrderState.CANCELLING)


@dataclass(slots=True)
class LiveOrder:
    leg: int
    kind: str  # market, limit or close
    side: int
    lots: int  # as sent
    price: float | None
    episode: int
    is_taker: bool  # it met the far touch when it was sent
    joins_ns: int  # when it should reach the exchange; 0 once a row has seen it there
    state: OrderState = OrderState.WORKING
    reported: int = 0  # the lots of its fills, busted ones too
    stated: int = 0  # the most that another report has said were filled
    fills: dict[str, tuple[int, float | None]] = field(default_factory=dict)  # lots and price, by id
    busted: set[str] = field(default_factory=set)
    is_rejected: bool = False
    cancels: int = 0  # that were sent
    cancel_ns: int = END_OF_TIME_NS  # when the next is due

    @property
    def is_open(self) -> bool:
        return self.state in _OPEN

    @property
    def filled(self) -> int:
        return max(self.reported, self.stated)

    @property
    def left(self) -> int:
        """What may still fill."""
        return self.lots - self.filled if self.state in _OPEN else 0

    def on(self, event: str) -> None:
        self.state = NEXT_ORDER_STATE[self.state, event]
