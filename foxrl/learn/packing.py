"""A network as the row of floats that kernels read.

It has the encoder's weights, the head's and its settings, and then any noise's sigmas and places of factors.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from foxrl.learn.network import Network

_ALIGNMENT = 4  # floats in one load


@torch.no_grad()
def _parts(network: Network) -> dict[str, Tensor]:
    head, like = network.head.device_code(), next(network.parameters())
    parts = {
        "encoder": network.encoder.device_code().weights,
        "head": head.weights,
        "settings": [like.new_tensor(head.settings)],
    }
    if network.noise:
        heads = zip(("sigma", "left", "right"), (network.noise.sigma, *network.noise.places()), strict=True)
        parts |= {name: module.device_code().weights for name, module in heads}
    return {name: torch.cat([like.new_empty(0), *map(_aligned, part)]) for name, part in parts.items()}


def _aligned(tensor: Tensor) -> Tensor:
    return pad(tensor.flatten(), (0, -tensor.numel() % _ALIGNMENT))


def pack(network: Network) -> Tensor:
    return torch.cat(list(_parts(network).values()))


def packed_sizes(network: Network) -> dict[str, int]:
    """As constants of a kernel."""
    sizes = {name: len(part) for name, part in _parts(network).items()}
    return {
        "ENCODER_WEIGHTS": sizes["encoder"],
        "HEAD_WEIGHTS": sizes["head"],
        "HEAD_SETTINGS": sizes["settings"],
        "ALL_WEIGHTS": sum(sizes.values()),
        "FACTORS": network.noise.factors if network.noise else 0,
    }


def places_of(module: Any, packed: Callable[[Any], Tensor]) -> Tensor:
    """Where each parameter lies, by packing their numbers. So a plugin need only say how to pack."""
    numbered = deepcopy(module).cpu().double()
    wanted = torch.arange(1, len(parameters_to_vector(numbered.parameters())) + 1).double()
    vector_to_parameters(wanted.clone(), numbered.parameters())
    numbers, places = packed(numbered).sort()
    if not torch.equal(numbers[numbers != 0], wanted):
        raise TypeError("With a learning header, device_code() must give each parameter once, as it is")
    return places[numbers != 0]


def _trained_parts(network: Network) -> Tensor:
    parts, trained = _parts(network).items(), ("encoder", "head", "sigma")
    return torch.cat([part if name in trained else torch.zeros_like(part) for name, part in parts])


class Unpacker:
    def __init__(self, network: Network) -> None:
        self._places = places_of(network, _trained_parts)

    def __call__(self, packed: Tensor, like: Network) -> Network:
        """A copy of `like` with these weights."""
        network = deepcopy(like)
        device = next(like.parameters()).device
        vector_to_parameters(packed.cpu()[self._places].to(device), network.parameters())
        return network
