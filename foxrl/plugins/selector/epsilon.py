from typing import Any

import torch
from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Head
from foxrl.kernels import SOURCES
from foxrl.plugins.selector.settings import EpsilonSettings


class Epsilon(EpsilonSettings):
    """A random action with a chance that moves linearly from `start` to `end`, else the best."""

    def exploration(self, progress: float) -> float:
        return self.start + progress * (self.end - self.start)

    def select(self, head: Head, outputs: Tensor, draws: Tensor, exploration: Tensor) -> Tensor:
        values = head.values(outputs)
        random_action = (draws[:, -1] * values.shape[-1]).long()
        return torch.where(draws[:, -2] < exploration, random_action, values.argmax(-1))

    def _compiled(self) -> str:
        return "EPSILON"

    def summary(self) -> dict[str, Any]:
        return {"eps_start": self.start, "eps_end": self.end}

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "selector/epsilon.cuh", "Epsilon")
