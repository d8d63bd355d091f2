from collections.abc import Sequence

from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES


class NoController:
    """The gate stays open and orders keep their full size."""

    provides = frozenset({"ungated orders"})
    threshold = 0.5
    attenuation = 1.0

    def update(self, trade_rate: float, returns: Sequence[float]) -> None:
        pass

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "controller/none.cuh", "NoController")

    def state(self) -> list[float]:
        return [self.threshold, self.attenuation]

    def restore(self, state: Sequence[float]) -> None:
        pass
