from typing import Any

import numpy as np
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

    def _select_compiled(self, head: Any, features: Any, draws: Any, exploration: Any) -> Any:
        values = head.values(features)
        random_action = (draws[:, -1] * len(values)).astype(int)
        return values, np.where(draws[:, -2] < exploration, random_action, values.argmax(0))

    def summary(self) -> dict[str, Any]:
        return {"eps_start": self.start, "eps_end": self.end}

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "selector/epsilon.cuh", "Epsilon")
