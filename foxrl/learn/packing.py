"""A network as the row of floats that kernels read: the encoder's weights, the head's, and its settings."""

from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from foxrl.learn.network import Network

_ALIGNMENT = 4  # floats in one load


class PackedSizes(NamedTuple):
    encoder: int
    head: int
    all: int


@torch.no_grad()
def _parts(network: Network) -> list[list[Tensor]]:
    encoder, head = network.encoder.device_code(), network.head.device_code()
    settings = next(network.parameters()).new_tensor(head.settings)
    return [
        [pad(tensor.flatten(), (0, -tensor.numel() % _ALIGNMENT)) for tensor in part]
        for part in (encoder.weights, head.weights, [settings])
    ]


def pack(network: Network) -> Tensor:
    return torch.cat([tensor for part in _parts(network) for tensor in part])


def packed_sizes(network: Network) -> PackedSizes:
    encoder, head, settings = (sum(map(len, part)) for part in _parts(network))
    return PackedSizes(encoder, head, encoder + head + settings)


class Unpacker:
    """Finds where each parameter lies by packing their numbers, so a plugin need only say how to pack."""

    def __init__(self, network: Network) -> None:
        numbered, sizes = deepcopy(network).cpu().double(), packed_sizes(network)
        count = len(parameters_to_vector(numbered.parameters()))
        vector_to_parameters(torch.arange(1, count + 1).double(), numbered.parameters())
        numbers, places = pack(numbered)[: sizes.encoder + sizes.head].sort()
        if not torch.equal(numbers[numbers != 0], torch.arange(1, count + 1).double()):
            raise TypeError("With a learning header, device_code() must give each parameter once, as it is")
        self._places = places[numbers != 0]

    def __call__(self, packed: Tensor, like: Network) -> Network:
        """A copy of `like` with these weights."""
        network = deepcopy(like)
        device = next(like.parameters()).device
        vector_to_parameters(packed.cpu()[self._places].to(device), network.parameters())
        return network
