from torch import Tensor, nn

from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.learn.compiled.mlp import CompiledMlp


class Identity(nn.Module):
    """Passes the state on as it is, which makes the head linear."""

    context = 1

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.width = inputs

    def forward(self, observations: Tensor) -> Tensor:
        return observations

    def _compiled(self) -> CompiledMlp:
        return CompiledMlp(self)

    def device_code(self) -> DeviceCode:
        header = SOURCES / "encoder/identity.cuh"
        return DeviceCode(header, f"Identity<{self.width}>", learning=header)
