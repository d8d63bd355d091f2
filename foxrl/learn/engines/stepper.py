"""One step of torch between two kernels, on tensors that stay where they are, replayed as a CUDA graph."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from foxrl.kernels.driver import Gpu
from foxrl.learn.engines.base import Engine
from foxrl.learn.network import Network

log = logging.getLogger(__name__)


class Stepper(ABC):
    """A graph holds addresses, so every network plays through the tensors of `actor`."""

    def __init__(self, engine: Engine, gpu: Gpu, actor: Network, episodes: int, explore: bool) -> None:
        self._engine, self._gpu, self._actor = engine, gpu, actor
        self._episodes, self._explore, device = episodes, explore, engine.device
        self.observation = torch.empty(episodes, actor.inputs, device=device)
        self.draws = torch.empty(episodes, engine.draws, device=device)
        self.exploration = torch.empty((), device=device)
        self._memory = tuple(part.clone() for part in actor.start(episodes, device))
        self.replay = self._capture()

    @abstractmethod
    def observe(self) -> None:
        """Fills `observation`, `draws` and `exploration`."""

    @abstractmethod
    def act(self, actions: Tensor, output_sums: Tensor) -> None: ...

    def dry_run(self) -> None:
        """A step that leaves the episodes as they were."""
        self._step()

    def reset_memory(self) -> None:
        for part, fresh in zip(
            self._memory, self._actor.start(self._episodes, self._engine.device), strict=True
        ):
            part.copy_(fresh)

    def _step(self) -> None:
        self.observe()
        exploration = self.exploration if self._explore else None
        actions, sums, memory = self._actor.act(
            self.observation, self._memory, self._engine.selector, self.draws, exploration
        )
        self.act(actions.float().contiguous(), sums.float())
        old = {part.untyped_storage().data_ptr() for part in self._memory}
        # A view of the old memory would change while it is copied.
        new = [part.clone() if part.untyped_storage().data_ptr() in old else part for part in memory]
        for part, latest in zip(self._memory, new, strict=True):
            part.copy_(latest)

    def _capture(self) -> Callable[[], None]:
        self.dry_run()  # libraries set themselves up on first use, which a capture may not do
        if self._gpu.is_synchronised_by(self.dry_run):
            log.warning(
                "A plugin waits for the GPU while acting, so steps run without a CUDA graph, and slower."
            )
            return self._step
        return self._gpu.graph(self._step)
