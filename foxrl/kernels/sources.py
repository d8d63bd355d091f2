"""How the CUDA sources expect weights to be laid out."""

import torch
from torch import Tensor
from torch.nn.functional import pad

BLOCK = 8


def dense_weights(weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[..., outputs, inputs] and [..., outputs] as `Dense` of cuda/dense.cuh reads them, a layer in each row.

    The matrix is cut into the 8 x 8 blocks that a tensor core takes, and the bias follows it.
    """
    outputs, inputs = weight.shape[-2:]
    padded = pad(weight, (0, -inputs % BLOCK, 0, -outputs % BLOCK))
    blocks = padded.unflatten(-1, (-1, BLOCK)).unflatten(-3, (-1, BLOCK)).transpose(-3, -2).flatten(-4)
    return blocks if bias is None else torch.cat([blocks, pad(bias, (0, -outputs % BLOCK))], -1)
