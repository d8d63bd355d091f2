"""What fused rounds keep on the device. Each tuple is the struct of its name in kernels/cuda/training.cuh."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foxrl.learn.dqn.schedule import AGENDA, Regime
from foxrl.sim.config import CONTROL

_TOTALS = 4


def records(layout: np.dtype, count: int, device: torch.device) -> Tensor:
    return torch.zeros(count * layout.itemsize, dtype=torch.uint8, device=device)


def shared_terms(regime: Regime) -> tuple[int, ...]:
    """`Regime` of the kernels."""
    sizes = regime.updates, regime.stretches, regime.length, regime.n_step
    return *sizes, regime.terminal_reward, regime.optimizer == "adamw"


class Ledger(NamedTuple):
    lengths: Tensor
    results: Tensor
    places: Tensor

    @classmethod
    def allocate(cls, members: int, slots: int, ends_early: bool, device: torch.device) -> "Ledger":
        return cls(
            torch.zeros(members, slots, dtype=torch.int32, device=device),
            torch.zeros(members, slots, dtype=torch.float64, device=device),
            torch.zeros(members, slots * ends_early, dtype=torch.int64, device=device),
        )


class Weights(NamedTuple):
    online: Tensor
    target: Tensor
    average: Tensor
    initial: Tensor
    first_moment: Tensor
    second_moment: Tensor
    gradient: Tensor

    @classmethod
    def starting_from(cls, packed: Tensor) -> "Weights":
        copies, moments = [packed.clone() for _ in range(4)], [torch.zeros_like(packed) for _ in range(2)]
        return cls._make([*copies, *moments, torch.zeros_like(packed, dtype=torch.int64)])


class Round(NamedTuple):
    agenda: Tensor
    controls: Tensor
    totals: Tensor

    @classmethod
    def allocate(cls, members: int, updates: int, device: torch.device) -> "Round":
        totals = torch.zeros(members, updates + 1, _TOTALS, dtype=torch.int64, device=device)
        return cls(records(AGENDA, members, device), records(CONTROL, members, device), totals)
