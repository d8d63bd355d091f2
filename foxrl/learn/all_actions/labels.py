"""What each action is worth in some states, as a learner keeps it."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor


class Labels(NamedTuple):
    """[sequences, steps, ...]. A sequence is an episode, or one state for an encoder without memory."""

    observations: Tensor
    advantages: Tensor  # of each action, over their mean
    is_labelled: Tensor

    @classmethod
    def of(cls, observations: Tensor, values: Tensor, is_labelled: Tensor, has_memory: bool) -> "Labels":
        """From [episodes, steps, ...]."""
        kept = (is_labelled.any(1) if has_memory else is_labelled).nonzero(as_tuple=True)
        observations, values, is_labelled = (
            part[kept] if has_memory else part[kept][:, None] for part in (observations, values, is_labelled)
        )
        return cls(observations, (values - values.mean(-1, keepdim=True)).float(), is_labelled)

    @classmethod
    def joined(cls, parts: Iterable["Labels"]) -> "Labels":
        return cls._make(map(torch.cat, zip(*parts, strict=True)))

    def to(self, device: torch.device) -> "Labels":
        return Labels(*(part.to(device) for part in self))

    def standardised(self) -> "Labels":
        """So that one step size suits every market, and no instrument outweighs the others."""
        deviation = self.advantages[self.is_labelled].square().mean().sqrt()
        return self._replace(advantages=self.advantages / deviation) if deviation > 0 else self
