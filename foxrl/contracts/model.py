"""What the parts of a network and of a policy supply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:  # a loader that imports foxrl.slots should not wait for torch
    from torch import Tensor

# The average velocity u(x, r, t) in a given state. The times are numbers, or broadcast with x.
Flow = Callable[["Tensor", Any, Any], "Tensor"]


class Lesson(NamedTuple):
    """A minibatch for a head's loss. Head outputs are [N, actions, outputs]; the rest are [N]."""

    online_t: Tensor  # the only field with a gradient
    target_t: Tensor
    target_next: Tensor
    chooser_next: Tensor  # picks the next action: the online network for double targets, else the target
    action: Tensor
    reward: Tensor
    discount: Tensor  # zero where the episode ended


class Encoder(Protocol):
    """A causal torch module, built as `Encoder(inputs=C, **settings)`.

    It may add a faster way to act: `start(batch)` gives a tuple of zeroed tensors, batch first, and
    `step(observation [B, C], memory)` gives the features [B, D] and the next memory.
    """

    width: int  # D
    context: int  # rows that one output depends on, its own included

    def __call__(self, observations: Tensor) -> Tensor:
        """[B, T, C] to [B, T, D]."""


class Head(Protocol):
    """A torch module, built as `Head(inputs=D, actions=A, **settings)`."""

    def __call__(self, features: Tensor) -> Tensor:
        """[..., D] to [..., A, outputs]."""

    def values(self, outputs: Tensor) -> Tensor:
        """[..., A, outputs] to what the policy maximises, [..., A]: expected returns, unless
        it has `means` for those.
        """

    def loss(self, lesson: Lesson) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss of each transition, [N], and scalars to log."""


class DistributionalHead(Head, Protocol):
    """A head that provides "a distribution"."""

    def quantile(self, outputs: Tensor, level: Tensor) -> Tensor:
        """The return at a level in [0, 1) of each action's distribution, [..., A]."""


class Selector(Protocol):
    def exploration(self, progress: float) -> float:
        """The `exploration` to select with, at a point in [0, 1] of the training."""

    def select(self, head: Any, outputs: Tensor, draws: Tensor, exploration: Tensor) -> Tensor:
        """Head outputs [B, A, outputs] and uniform draws [B, A + 2] to actions [B]."""


class FlowSelector(Protocol):
    """It provides "a flow-map selector"."""

    samples: int  # of noise that a decision takes
    uses_critics: bool

    def select(self, flow: Flow, score: Callable[[Tensor], Tensor], noise: Tensor) -> Tensor:
        """Normal noise [B, samples, D] to actions [B, D] in the box. `score` takes [B, N, D] to [B, N]."""


class Controller(Protocol):
    threshold: float  # orders that add risk wait while the alpha's confidence is below it
    attenuation: float  # the share of `task.lots` that an order is for

    def update(self, trade_rate: float, returns: Sequence[float]) -> None:
        """Take in one batch of training episodes.

        It may add `settle(trade_rate_at, confidence)`, which is called before each validation with the
        policy's trade rate as a function of the threshold, and the alpha's confidence on the training rows.
        """
