"""What the compiled learner asks of an encoder and a head. Both work on the memory of their torch weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from foxrl.kernels.cpu.maths import Floats

Gradients = dict[str, Floats]  # by the names of a plugin's parameters


class Transitions(NamedTuple):
    """In the order of their actions."""

    action: NDArray[Any]
    reward: Floats
    discount: Floats
    now: NDArray[Any]  # this and the next are rows of the target network's features
    following: NDArray[Any]


class Learnt(NamedTuple):
    metrics: dict[str, float]  # "loss", and the head's own
    gradients: Gradients
    d_features: Floats


class EncoderLearner(Protocol):
    def encode(self, observations: Floats, rows: NDArray[Any]) -> Floats:
        """[T, B, C] to the features at these of the T x B rows."""

    def backward(self, d_features: Floats) -> Gradients:
        """Of the latest `encode`, whose rows must all differ."""


class HeadLearner(Protocol):
    def learn(
        self,
        features: Floats,
        target: Self,
        target_features: Floats,
        choosing: Floats | None,
        steps: Transitions,
    ) -> Learnt:
        """`features` has a row for each transition, as has `choosing`: the next ones, for double targets."""


def arrays_of(module: torch.nn.Module) -> dict[str, Floats]:
    return {name: own.detach().numpy() for name, own in module.named_parameters()}


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


@contextmanager
def as_torch_would() -> Iterator[None]:
    """NumPy's products use torch's number of threads, and overflow is left for the loss to show."""
    with _thread_pools().limit(limits=torch.get_num_threads(), user_api="blas"), np.errstate(all="ignore"):
        yield
