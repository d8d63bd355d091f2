"""A plain rule as a table, so that torch and the kernels can both follow it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Unless(NamedTuple):
    """Takes `action` where sign x the observation's `column` is above `limit`."""

    column: int
    sign: int
    limit: float
    action: int


class Teacher(NamedTuple):
    usual: int
    exceptions: Sequence[Unless]  # of two that hold, the later wins

    def __call__(self, observations: Tensor) -> Tensor:
        """[..., inputs] to actions."""
        chosen = torch.full(observations.shape[:-1], self.usual, device=observations.device)
        for column, sign, limit, action in self.exceptions:
            chosen = torch.where(sign * observations[..., column] > limit, action, chosen)
        return chosen
