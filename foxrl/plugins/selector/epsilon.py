from typing import Any

import torch
from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Head
from foxrl.kernels import SOURCES
from foxrl.plugins.selector.settings import EpsilonSettings


def best_or_random(scores: Tensor, draws: Tensor, chance: Tensor) -> Tensor:
    random_action = (draws[:, -1] * scores.shape[-1]).long()
    return torch.where(draws[:, -2] < chance, random_action, scores.argmax(-1))


class Epsilon(EpsilonSettings):
    """A random action with a chance that moves linearly from `start` to `end`, else the best."""

    def exploration(self, progress: float) -> float:
        return self.start + progress * (self.end - self.start)

    def select(self, head: Head, outputs: Tensor, draws: Tensor, exploration: Tensor) -> Tensor:
        return best_or_random(head.values(outputs), draws, exploration)

    def _compiled(self) -> str:
        return "EPSILON"

    def summary(self) -> dict[str, Any]:
        return {"eps_start": self.start, "eps_end": self.end}

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "selector/epsilon.cuh", "Epsilon")
