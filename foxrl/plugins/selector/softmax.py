from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Head
from foxrl.kernels import SOURCES
from foxrl.plugins.selector.settings import SoftmaxSettings


class Softmax(SoftmaxSettings):
    """Takes each action with the softmax of the head's values, by adding Gumbel noise to them."""

    def exploration(self, progress: float) -> float:
        return 0.0

    def select(self, head: Head, outputs: Tensor, draws: Tensor, exploration: Tensor) -> Tensor:
        values = head.values(outputs)
        return (values - (-draws[:, : values.shape[1]].log()).log()).argmax(-1)

    def _compiled(self) -> str:
        return "SOFTMAX"

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "selector/softmax.cuh", "SoftmaxChoice")
