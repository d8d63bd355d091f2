"""Two action-value networks that share nothing."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm


class TwinCritics(nn.Module):
    """Their layers are stacked, so that one product serves both."""

    def __init__(self, encoders: Sequence[Any], actions: int, width: int, layers: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(encoders)
        shapes = list(pairwise([encoders[0].width + actions, *[width] * layers, 1]))
        self.weights = nn.ParameterList(
            torch.stack([nn.init.xavier_uniform_(torch.empty(shape)) for _ in encoders]) for shape in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(len(encoders), 1, outputs) for _, outputs in shapes)
        # With none, the norm would hide the size of the inputs, and show only their direction.
        nn.init.uniform_(self.biases[0], -0.5, 0.5)

    def encode(self, observations: Tensor) -> Tensor:
        """[B, T, C] to [2, B, T, F]."""
        return torch.stack([encoder(observations) for encoder in self.encoders])

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        """[2, B, F] and [B, N, D] to [2, B, N]."""
        shape = (len(features), *actions.shape[:2], -1)
        hidden = torch.cat([features[:, :, None].expand(shape), actions.expand(shape)], -1).flatten(1, 2)
        *inner, (last_weight, last_bias) = zip(self.weights, self.biases, strict=True)
        for weight, bias in inner:
            # The norm has no scale or shift of its own, since the next layer has both.
            hidden = layer_norm(gelu(torch.baddbmm(bias, hidden, weight)), weight.shape[-1:])
        return torch.baddbmm(last_bias, hidden, last_weight).view(shape[:-1])
