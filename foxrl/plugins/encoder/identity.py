from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.plugins.encoder.settings import IdentitySettings


@dataclass(eq=False, repr=False)
class Identity(IdentitySettings, nn.Module):
    """Passes the state on as it is, which makes the head linear."""

    context = 1

    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        self.width = self.inputs

    def forward(self, observations: Tensor) -> Tensor:
        return observations

    def _compiled(self) -> dict[str, Any]:
        return {"kind": "MLP", "layers": 0, "stack": 1}

    def device_code(self) -> DeviceCode:
        header = SOURCES / "encoder/identity.cuh"
        return DeviceCode(header, f"Identity<{self.width}>", learning=header)
