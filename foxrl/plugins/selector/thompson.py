import torch
from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import DistributionalHead
from foxrl.kernels import SOURCES
from foxrl.plugins.selector.settings import ThompsonSettings


class Thompson(ThompsonSettings):
    """Draws one return for each action and plays the largest. Ties go to the higher mean."""

    def exploration(self, progress: float) -> float:
        return 0.0

    def select(self, head: DistributionalHead, outputs: Tensor, draws: Tensor, exploration: Tensor) -> Tensor:
        drawn = head.quantile(outputs, draws[:, : outputs.shape[1]])
        return torch.where(drawn == drawn.amax(-1, keepdim=True), head.values(outputs), -torch.inf).argmax(-1)

    def _compiled(self) -> str:
        return "THOMPSON"

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "selector/thompson.cuh", "Thompson")
