"""A plugin's queue model, which the simulator calls back at each change of size at an order's price."""

import ctypes
import math
from typing import Any

from foxrl.contracts.market import Fill
from foxrl.errors import FoxrlError
from foxrl.fills.queues import PESSIMISTIC, QueueModel, queue_models

_ON_DEPTH = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_int, ctypes.c_int, ctypes.c_int)


class OwnQueue:
    queue_setting = PESSIMISTIC

    def __init__(self, plugin: Fill) -> None:
        self._plugin, self.on_depth = plugin, _ON_DEPTH(self._lots_ahead)
        self._error: BaseException | None = None

    def alternatives(self) -> dict[str, QueueModel]:
        """So that the stress table shows how much rests on it."""
        return queue_models()

    def device_code(self) -> Any:
        return self._plugin.device_code()  # type: ignore[attr-defined]

    def raise_any_error(self) -> None:
        """An exception cannot pass through C++, so it waits."""
        if self._error:
            raise self._error

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnQueue, (self._plugin,)

    def _lots_ahead(self, ahead: float, before: int, after: int, _setting: int) -> float:
        try:
            lots = float(self._plugin.lots_ahead(ahead, before, after))
            if math.isnan(lots):
                raise FoxrlError(
                    f"{type(self._plugin).__name__}.lots_ahead({ahead}, {before}, {after}) gave NaN."
                )
        except BaseException as error:
            self._error, lots = error, ahead
        return max(min(lots, ahead, after), 0)


def as_simulated(fill: Any) -> Any:
    return OwnQueue(fill) if hasattr(fill, "lots_ahead") else fill
