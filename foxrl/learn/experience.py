"""What an engine records of the episodes that it plays."""

from typing import NamedTuple

from torch import Tensor


class Experience(NamedTuple):
    observations: Tensor  # [episodes, horizon, inputs]
    actions: Tensor  # [episodes, horizon], as selected, before the gate
    rewards: Tensor  # [episodes, horizon]
