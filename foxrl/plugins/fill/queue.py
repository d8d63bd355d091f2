from typing import Annotated, ClassVar, Literal

from pydantic import Field

from foxrl.contracts.device import DeviceCode
from foxrl.fills.queues import EXACT, QueueModel, queue_models
from foxrl.market.rows import Market


class Queue:
    """A limit order waits behind the size that was there before it."""

    acts_on = frozenset({"limit orders", "rules with limit orders"})
    refuses: ClassVar = {
        ("limit orders", "bars"): "Bars have no queues to wait in: add actions=pruned "
        "(for agent=flowmap, actions=continuous_market), or fill=fitted."
    }

    def __init__(
        self,
        model: Literal["auto", "pessimistic", "probabilistic", "optimistic", "exact"],
        power: Annotated[int, Field(ge=1, le=16)],
    ) -> None:
        self._is_auto, self._power, self._others = model == "auto", power, queue_models(power)
        self._model = (
            EXACT if model == "exact" else self._others.pop("pessimistic" if self._is_auto else model)
        )
        self.queue_setting, self.is_exact = self._model.queue_setting, self._model.is_exact

    def on(self, market: Market) -> "Queue":
        return Queue("exact", self._power) if self._is_auto and market.has_order_ids else self

    def alternatives(self) -> dict[str, QueueModel]:
        return self._others

    def device_code(self) -> DeviceCode:
        return self._model.device_code()
