"""Writes the CUDA source of a kernel for the chosen plugins and sizes."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from foxrl.kernels.layout import struct_definitions
from foxrl.slots import DeviceCode

LANES = 32


def compose(
    file: str,
    parts: Mapping[str, DeviceCode] | None = None,
    sizes: Mapping[str, int] | None = None,
    orders: Sequence[int] = (),
    workers: int = 1,
) -> str:
    """`parts` become type aliases, `sizes` constants, and `orders` the function `order_of(action)`."""
    parts = parts or {}
    order_of = "".join(f"action == {action} ? {int(order)} : " for action, order in enumerate(orders))
    lines = [
        f"#define FOXRL_WORKERS {workers}",
        '#include "tile.cuh"',
        struct_definitions(),
        *(f'#include "{part.header}"' for part in parts.values()),
        *(f"using {alias} = {part.struct};" for alias, part in parts.items()),
        *(f"constexpr int {name} = {size};" for name, size in (sizes or {}).items()),
        f"DEVICE int order_of(int action) {{ return {order_of}0; }}",
        f'#include "{file}"',
    ]
    return "\n".join(lines) + "\n"


@torch.no_grad()
def flat_weights(*parts: DeviceCode) -> Tensor:
    """Each tensor is padded to a multiple of four floats, so that it can be loaded four at a time."""
    padded = [
        pad(tensor.flatten().float(), (0, -tensor.numel() % 4)) for part in parts for tensor in part.weights
    ]
    return torch.cat(padded) if padded else torch.empty(0)
