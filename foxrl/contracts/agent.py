"""What an agent is given, and what it supplies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:  # a loader that imports foxrl.slots should not wait for torch
    from torch import Tensor
    from torch.optim import Optimizer


class Episodes(NamedTuple):
    """One round of training episodes, which the network played through the chosen selector."""

    observations: Tensor  # [episodes, steps, inputs]
    actions: Tensor  # [episodes, steps], as are the rest
    rewards: Tensor  # as shares of a typical return
    is_played: Tensor  # false once an episode has ended, as a parent order does when it is filled


class Agent(Protocol):
    """foxrl plays the rounds, validates after each, keeps the best network, and resumes.

    `network(observations)` gives the chosen head's outputs, and `network.head.values(outputs)` turns those
    into [episodes, steps, actions]. The policy takes the action of the highest value.
    """

    rounds: int
    episodes_per_round: int

    def optimizer(self, network: Any) -> Optimizer: ...

    def learn(self, network: Any, optimizer: Optimizer, episodes: Episodes) -> Mapping[str, float]:
        """Changes the network. It gives numbers to log."""
