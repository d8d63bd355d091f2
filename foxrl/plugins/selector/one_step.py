from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Flow
from foxrl.kernels import SOURCES
from foxrl.learn.flow.search import Score, one_step
from foxrl.plugins.selector.settings import OneStepSettings


class OneStep(OneStepSettings):
    """One pass of the actor, from fresh noise."""

    samples = 1
    uses_critics = False

    def select(self, flow: Flow, score: Score, noise: Tensor) -> Tensor:
        return one_step(flow, noise)[:, 0]

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "selector/one_step.cuh", "OneStep")
