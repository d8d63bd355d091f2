from collections.abc import Callable
from typing import Any

from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.kernels.sources import dense_weights
from foxrl.learn.linear_head import LinearHead
from foxrl.learn.network import Network

_INIT_GAIN = 0.1


class PolicyHead(LinearHead):
    """A logit for each action. It acts as the scalar head does, and so has its kernels."""

    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__(inputs, actions, 1, _INIT_GAIN)

    def values(self, outputs: Tensor) -> Tensor:
        return outputs[..., 0]

    def _compiled(self) -> dict[str, Any]:
        return {"kind": "SCALAR"}

    def device_code(self) -> DeviceCode:
        return DeviceCode(
            SOURCES / "head/scalar.cuh",
            f"Scalar<{self.linear.in_features}, {self.actions}>",
            [dense_weights(*self.linear.parameters())],
        )


def policy_network(build: Callable[..., Any], inputs: int, actions: int) -> Network:
    encoder = build("encoder", inputs=inputs)
    return Network(encoder, PolicyHead(encoder.width, actions), inputs)
