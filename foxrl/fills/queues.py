"""The queue models of core/queue.h, and those of plugins, as fills."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.market import Fill
from foxrl.errors import FoxrlError
from foxrl.native.build import RECIPES
from foxrl.sim.core.library import DECLARED

PESSIMISTIC, OPTIMISTIC = map(DECLARED.constant, ("PESSIMISTIC", "OPTIMISTIC"))
USUAL_POWER = 3
_ON_DEPTH = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_int, ctypes.c_int, ctypes.c_int)


@dataclass(frozen=True)
class QueueModel:
    queue_setting: int = PESSIMISTIC
    is_exact: bool = False

    def device_code(self) -> DeviceCode:
        return DeviceCode(RECIPES["simulator"].folder / "queue.h", "Queue")


EXACT = QueueModel(is_exact=True)


def queue_models(power: int = USUAL_POWER) -> dict[str, QueueModel]:
    """Those that ten levels allow."""
    settings = {"pessimistic": PESSIMISTIC, "probabilistic": power, "optimistic": OPTIMISTIC}
    return {name: QueueModel(setting) for name, setting in settings.items()}


class OwnQueue:
    """A plugin's model, which the simulator calls back at each change of size at an order's price."""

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
