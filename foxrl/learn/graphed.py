"""An update in torch that a GPU replays as one CUDA graph."""

import logging
from collections.abc import Callable

import torch

from foxrl.kernels.driver import gpu

log = logging.getLogger(__name__)


class Graphed:
    """`update` must read only tensors that stay where they are.

    One that `can_repeat` may leave its results in new tensors, which every later call then fills.
    """

    def __init__(self, update: Callable[[], None], device: torch.device, can_repeat: bool = False) -> None:
        self.is_graph, self._update, self._can_repeat = device.type == "cuda", update, can_repeat
        self._replay: Callable[[], None] | None = None

    def __call__(self) -> None:
        if self._replay or not self.is_graph:
            (self._replay or self._update)()
        # The first call is not captured, since libraries set themselves up in it.
        elif not gpu().is_synchronised_by(self._update):
            self._replay = gpu().graph(self._update)
            if self._can_repeat:
                self._replay()
        else:
            log.warning(
                "A plugin waits for the GPU while learning, so updates run without a CUDA graph, and slower."
            )
            self.is_graph = False
            self._update()
