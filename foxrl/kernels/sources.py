"""Where the CUDA sources are, and how they expect weights to be laid out."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

SOURCES = Path(__file__).parent / "cuda"


def dense_weights(layer: Any, groups: int = 1) -> Tensor:
    """A `torch.nn.Linear` as `Dense` of cuda/dense.cuh reads it, once for each group of its outputs.

    The layout is [outputs / 4, 1 + inputs, 4] with the bias first, so that one load serves four sums.
    """
    bias = layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias
    rows = torch.cat([bias[:, None], layer.weight], 1).unflatten(0, (groups, -1))
    return pad(rows, (0, 0, 0, -rows.shape[1] % 4)).unflatten(1, (-1, 4)).transpose(2, 3)
