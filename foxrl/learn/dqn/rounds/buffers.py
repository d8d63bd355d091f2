"""What fused rounds keep on the device. Each tuple is the struct of its name in kernels/cuda/training.cuh."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foxrl.learn.dqn.schedule import SCHEDULE, DqnConfig
from foxrl.sim.config import SIM_PARAMS

_TOTALS = 4


def records(layout: np.dtype, count: int, device: torch.device) -> Tensor:
    return torch.zeros(count * layout.itemsize, dtype=torch.uint8, device=device)


def dqn_config_struct(dqn_config: DqnConfig) -> tuple[int, ...]:
    """`DqnConfig` of the kernels."""
    sizes = dqn_config.updates, dqn_config.sequences, dqn_config.length, dqn_config.n_step
    position_input = -1 if dqn_config.position_input is None else dqn_config.position_input
    return *sizes, position_input, dqn_config.terminal_reward, dqn_config.optimizer == "adamw"


class EntryStats(NamedTuple):
    lengths: Tensor
    results: Tensor
    places: Tensor

    @classmethod
    def allocate(cls, members: int, entries: int, ends_early: bool, device: torch.device) -> "EntryStats":
        return cls(
            torch.zeros(members, entries, dtype=torch.int32, device=device),
            torch.zeros(members, entries, dtype=torch.float64, device=device),
            torch.zeros(members, entries * ends_early, dtype=torch.int64, device=device),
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
    schedule: Tensor
    params_of_members: Tensor
    totals: Tensor

    @classmethod
    def allocate(cls, members: int, updates: int, device: torch.device) -> "Round":
        totals = torch.zeros(members, updates + 1, _TOTALS, dtype=torch.int64, device=device)
        return cls(records(SCHEDULE, members, device), records(SIM_PARAMS, members, device), totals)
