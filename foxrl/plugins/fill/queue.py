from typing import ClassVar, Literal

from numba import cfunc

from foxrl.kernels.sources import SOURCES
from foxrl.sim.exchange import REQUEUE
from foxrl.slots import DeviceCode


@cfunc(REQUEUE, cache=True)
def _pessimistic(ahead: int, level_size: int) -> int:
    """Every cancellation is behind us, until the level is smaller than the queue ahead."""
    return min(ahead, level_size)


class Queue:
    """A limit order waits behind the size that was there before it."""

    acts_on = frozenset({"limit orders"})
    refuses: ClassVar = {("limit orders", "bars"): "Bars have no queues to wait in: add actions=pruned."}

    def __init__(self, model: Literal["pessimistic"]) -> None:
        self.requeue = _pessimistic

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "fill/queue.cuh", "PessimisticQueue")
