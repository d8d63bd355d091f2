"""The kernels that learn a policy's logits, and the weights that they keep on the device."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from foxrl.kernels import SOURCES
from foxrl.kernels.compose import LANES, compose
from foxrl.kernels.driver import Gpu, Kernel
from foxrl.kernels.sources import dense_weights
from foxrl.learn.network import Network, declares
from foxrl.learn.packing import pack, places_of
from foxrl.native.declarations import Declarations

_DECLARED = Declarations(SOURCES / "policy_learning.cuh")
UPDATE = _DECLARED.struct("Update")
_ROWS, WORKERS = 64, 16
_STATIC_SHARED_BYTES = 2048  # the kernel's own, and what the driver keeps


class PolicyWeights(NamedTuple):
    """`PolicyWeights` of kernels/cuda/policy_learning.cuh."""

    weights: Tensor
    first_moments: Tensor
    second_moments: Tensor
    sums: Tensor
    metrics: Tensor


def can_learn_in_kernels(network: Network) -> bool:
    encoder = network.encoder
    has_header = declares(encoder, "device_code") and encoder.device_code().learning
    return bool(has_header) and encoder.context == 1 and not network.noise


def _packed(parts: nn.ModuleList) -> Tensor:
    network, *critics = parts
    assert isinstance(network, Network)
    return torch.cat([pack(network), *(dense_weights(*critic.parameters()).detach() for critic in critics)])


def policy_source(file: str, parts: nn.ModuleList, float32: bool, **flags: bool) -> str:
    """`parts` are a network, and perhaps its critic."""
    network: Any = parts[0]
    code = network.encoder.device_code()
    sizes = {
        "INPUTS": network.inputs,
        "ACTIONS": network.head.actions,
        "TRAINED_WEIGHTS": len(_packed(parts)),
    }
    encoder = {"Encoder": code._replace(header=code.learning)}
    return compose(file, encoder, sizes | flags, workers=WORKERS, rows=_ROWS, float32=float32)


class PolicyKernels:
    """`source` is from `policy_source`, with the same `parts`."""

    def __init__(self, gpu: Gpu, source: str, parts: nn.ModuleList, members: int = 1) -> None:
        self.gpu, self._source = gpu, source
        tile_floats, sums = self.kernel("policy_needs").read_ints(2)
        self._shared_bytes = 4 * tile_floats
        self.fits = self._shared_bytes <= gpu.shared_bytes - _STATIC_SHARED_BYTES
        self._places = places_of(parts, _packed).to(gpu.device)
        weights = torch.zeros(members, len(_packed(parts)), device=gpu.device)
        self.state = PolicyWeights(
            weights,
            weights.clone(),
            weights.clone(),
            torch.zeros(members, sums, dtype=torch.int64, device=gpu.device),
            torch.zeros(members, _DECLARED.constant("METRICS"), device=gpu.device),
        )

    def kernel(self, name: str) -> Kernel:
        return self.gpu.kernel(self._source, name)

    def on_tiles(self, name: str, rows: int) -> Callable[..., None]:
        """Gives the launch of a kernel that takes the state, and so many rows of each member."""
        kernel = self.kernel(name)
        kernel.reserve_shared(self._shared_bytes)
        return partial(kernel.launch, (-(-rows // _ROWS), len(self.state.weights)), WORKERS, self.state)

    def queue_updates(self, updates: Tensor, rows: int, *arguments: Any) -> None:
        """`updates` are [updates, members] of `UPDATE`. The metrics become their sums."""
        members, weights = self.state.weights.shape
        gradient, optimise = self.on_tiles("gradient", rows), self.kernel("optimise")
        self.state.metrics.zero_()
        for index, update in enumerate(updates):
            self.state.sums.zero_()
            gradient(index, *arguments)
            optimise.launch((-(-weights // (LANES * WORKERS)), members), WORKERS, self.state, update)

    @torch.no_grad()
    def load(self, row: Tensor, tensors: Iterable[Tensor]) -> None:
        """Into a member's row of the state, from tensors like the parameters."""
        row[self._places] = parameters_to_vector(tensors)

    @torch.no_grad()
    def store(self, row: Tensor, tensors: Sequence[Tensor]) -> None:
        parts = row[self._places].split([tensor.numel() for tensor in tensors])
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.copy_(part.view_as(tensor))
