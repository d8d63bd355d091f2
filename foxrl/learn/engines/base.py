"""What the three engines have in common."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.errors import FoxrlError
from foxrl.learn.network import Network
from foxrl.learn.replay import Experience
from foxrl.sim.environment import Environment, Outcome, Steering
from foxrl.slots import Selector


class Diverged(FoxrlError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"Training diverged: {what} became NaN or infinite. Lower agent.lr, and check "
            "agent.reward_scale and any plugin of your own."
        )


class Engine(ABC):
    name: ClassVar[str]
    device: torch.device

    def __init__(self, environment: Environment, network: Network, selector: Selector) -> None:
        """`network` gives the shape of those that will play."""
        self.environment = environment
        self.selector = selector

    @abstractmethod
    def play(
        self, network: Network, starts: NDArray[Any], steering: Steering, record: bool = False
    ) -> tuple[Outcome, Experience | None]:
        """Plays an episode from each start. The experience is for `record`, and holds until the next call."""

    def select(self, network: Network, outputs: Tensor, draws: Tensor, exploration: Tensor | None) -> Tensor:
        if exploration is None:
            greedy: Tensor = network.head.values(outputs).argmax(-1)
            return greedy
        return self.selector.select(network.head, outputs, draws, exploration)
