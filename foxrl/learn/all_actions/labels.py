"""What each action is worth in some states, as a learner keeps it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Labels(NamedTuple):
    """[sequences, steps, ...]. A sequence is an episode, or one state for an encoder without memory."""

    observations: Tensor
    advantages: Tensor  # of each action, over their mean
    is_labelled: Tensor

    @classmethod
    def of(
        cls, observations: NDArray[Any], values: NDArray[Any], is_labelled: NDArray[Any], has_memory: bool
    ) -> "Labels":
        """From [episodes, steps, ...]."""
        parts = observations, (values - values.mean(-1, keepdims=True)).astype(np.float32), is_labelled
        kept = is_labelled.any(1)
        return cls._make(
            torch.from_numpy(part[kept] if has_memory else part[is_labelled][:, None]) for part in parts
        )

    @classmethod
    def joined(cls, parts: Iterable["Labels"]) -> "Labels":
        return cls._make(map(torch.cat, zip(*parts, strict=True)))

    def standardised(self) -> "Labels":
        """So that one step size suits every market, and no instrument outweighs the others."""
        deviation = self.advantages[self.is_labelled].square().mean().sqrt()
        return self._replace(advantages=self.advantages / deviation) if deviation > 0 else self
