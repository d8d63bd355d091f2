from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Head
from foxrl.kernels import SOURCES
from foxrl.plugins.selector.settings import GreedySettings


class Greedy(GreedySettings):
    """Always the action of highest value."""

    def exploration(self, progress: float) -> float:
        return 0.0

    def select(self, head: Head, outputs: Tensor, draws: Tensor, exploration: Tensor) -> Tensor:
        return head.values(outputs).argmax(-1)

    def _compiled(self) -> str:
        return "GREEDY"

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "selector/greedy.cuh", "Greedy")
