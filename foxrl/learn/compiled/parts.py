"""What the `_compiled` method of an encoder or a head gives. It works on the memory of the torch weights."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.linalg  # noqa: F401 - Numba multiplies with its BLAS, which must be loaded to be limited
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from foxrl.kernels.cpu.maths import Floats
from foxrl.learn.network import Network, declares

Gradients = dict[str, Floats]  # by the names of a plugin's parameters


class Transitions(NamedTuple):
    """In the order of their actions."""

    action: NDArray[Any]
    reward: Floats
    discount: Floats
    now: NDArray[Any]  # this and the next are rows of the target network's features
    following: NDArray[Any]


class HeadGradients(NamedTuple):
    metrics: dict[str, float]  # "loss", and the head's own
    gradients: Gradients
    d_features: Floats


class CompiledEncoder(Protocol):
    def start(self, episodes: int) -> None:
        """The weights must stay as they are while these episodes last."""

    def step(self, observations: Floats) -> Floats:
        """[episodes, C] to [episodes, D]."""

    def encode(self, observations: Floats, rows: NDArray[Any]) -> Floats:
        """[T, B, C] to the features at these of the T x B rows."""

    def backward(self, d_features: Floats) -> Gradients:
        """Of the latest `encode`, whose rows must all differ."""


class CompiledHead(Protocol):
    def values(self, features: Floats) -> Floats:
        """[actions, rows]"""

    def targets(self, features: Floats, steps: Transitions, choosing: Floats | None) -> Floats:
        """Of the target network. For double targets, `choosing` has the online values of the next steps."""

    def learn(self, features: Floats, steps: Transitions, targets: Floats) -> HeadGradients:
        """`features` has a row for each transition."""


def can_compile(network: Network) -> bool:
    is_cpu_float32 = all(weight.is_cpu and weight.dtype == torch.float32 for weight in network.parameters())
    return is_cpu_float32 and declares(network.encoder, "_compiled") and declares(network.head, "_compiled")


def arrays_of(module: torch.nn.Module) -> dict[str, Floats]:
    return {name: weight.detach().numpy() for name, weight in module.named_parameters()}


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


@contextmanager
def numpy_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Our products are too small for BLAS's own threads, and overflow is left for the results to show."""
    with (
        _thread_pools().limit(limits=1, user_api="blas"),
        np.errstate(all="ignore"),
        ThreadPoolExecutor(count, initializer=partial(np.seterr, all="ignore")) as pool,
    ):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
