import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu, softplus

from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.kernels.sources import dense_weights
from foxrl.plugins.encoder.settings import Mamba2Settings

CONV_WIDTH, NORM_EPSILON = 4, 1e-5
Memory = tuple[Tensor, Tensor, Tensor]


class Mamba2(Mamba2Settings, nn.Module):
    """One Mamba-2 block (Dao and Gu 2024) whose dual sum is cut to its last `window` terms.

    x, b, c, z and dt are the paper's x, B, C, z and step size.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        nn.Module.__init__(self)
        inputs, width, heads, state, window = self.inputs, self.width, self.heads, self.state, self.window
        self.context = window + CONV_WIDTH - 1
        self.mixed = width + 2 * state  # x, b and c
        self.embed = nn.Linear(inputs, width)
        self.project = nn.Linear(width, width + self.mixed + heads, bias=False)
        self.conv_weight = nn.Parameter(torch.empty(CONV_WIDTH, self.mixed).uniform_(-0.5, 0.5))
        self.conv_bias = nn.Parameter(torch.empty(self.mixed).uniform_(-0.5, 0.5))
        dt = torch.empty(heads).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.dt_bias = nn.Parameter(dt.expm1().log())
        self.log_decay_rate = nn.Parameter(torch.empty(heads).uniform_(1, 16).log())
        self.skip = nn.Parameter(torch.ones(heads))
        self.norm_weight = nn.Parameter(torch.ones(width))
        self.output = nn.Linear(width, width, bias=False)

    def forward(self, observations: Tensor) -> Tensor:
        length = observations.shape[1]
        embedded, z, mixed, dt = self._project(observations)
        padded = pad(mixed, (0, 0, CONV_WIDTH - 1, 0))
        convolved: Tensor = self.conv_bias
        for tap, weight in enumerate(self.conv_weight):
            convolved = torch.addcmul(convolved, padded[:, tap : tap + length], weight)
        x, b, c = self._split(convolved)
        return self._finish(embedded, z, x, self._windowed_sum(x, b, c, dt))

    def _windowed_sum(self, x: Tensor, b: Tensor, c: Tensor, dt: Tensor) -> Tensor:
        """Works in blocks of `window` rows, each of which looks at itself and the block before it."""
        length, window = x.shape[1], self.window

        def blocks(values: Tensor) -> Tensor:
            return pad(values, (0, 0, 0, -length % window)).unflatten(1, (-1, window))

        def with_previous(values: Tensor) -> Tensor:
            current = blocks(values)
            return torch.cat([pad(current[:, :-1], (0, 0, 0, 0, 1, 0)), current], 2)

        log_decay = with_previous(-dt * self.log_decay_rate.exp()).transpose(2, 3).cumsum(-1)
        band = x.new_ones(window, 2 * window).triu(1).tril(window)
        # Masked before exp too, since terms outside the band could overflow.
        decay = ((log_decay[..., window:, None] - log_decay[..., None, :]) * band).exp()
        overlap = blocks(c) @ with_previous(b).transpose(2, 3) * band
        driven = with_previous((x * dt[..., None]).flatten(2)).unflatten(3, (self.heads, -1))
        summed = (decay * overlap[:, :, None]) @ driven.transpose(2, 3)  # [B, blocks, heads, window, P]
        return summed.transpose(2, 3).flatten(1, 2)[:, :length]

    def start(self, batch: int) -> Memory:
        zeros = self.skip.new_zeros
        return (
            zeros(batch, CONV_WIDTH - 1, self.mixed),
            zeros(batch, self.window - 1, self.heads, self.width // self.heads),
            zeros(batch, self.window - 1, self.state),
        )

    def step(self, observation: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """The memory holds the convolution's inputs, each past dt x as decayed so far, and each past b."""
        history, driven, past_b = memory
        embedded, z, mixed, dt = self._project(observation)
        history = torch.cat([history, mixed[:, None]], 1)
        x, b, c = self._split((history * self.conv_weight).sum(1) + self.conv_bias)
        decay = (-dt * self.log_decay_rate.exp()).exp()
        driven = torch.cat([driven * decay[:, None, :, None], (x * dt[..., None])[:, None]], 1)
        past_b = torch.cat([past_b, b[:, None]], 1)
        overlap = (past_b * c[:, None]).sum(-1)
        summed = (overlap[..., None, None] * driven).sum(1)
        return self._finish(embedded, z, x, summed), (history[:, 1:], driven[:, 1:], past_b[:, 1:])

    def _project(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        embedded = self.embed(observations)
        z, mixed, dt = self.project(embedded).split([self.width, self.mixed, self.heads], -1)
        return embedded, z, mixed, softplus(dt + self.dt_bias)

    def _split(self, convolved: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, b, c = silu(convolved).split([self.width, self.state, self.state], -1)
        return x.unflatten(-1, (self.heads, -1)), b, c

    def _finish(self, embedded: Tensor, z: Tensor, x: Tensor, summed: Tensor) -> Tensor:
        gated = torch.addcmul(summed, x, self.skip[:, None]).flatten(-2) * silu(z)
        normed = gated * (gated.square().mean(-1, keepdim=True) + NORM_EPSILON).rsqrt()
        features: Tensor = embedded + self.output(normed * self.norm_weight)
        return features

    def _compiled(self) -> dict[str, Any]:
        return {"kind": "MAMBA2", "heads": self.heads, "state": self.state, "window": self.window}

    def device_code(self) -> DeviceCode:
        sizes = f"{self.embed.in_features}, {self.width}, {self.heads}, {self.state}, {self.window}"
        weights = [
            *(dense_weights(*layer.parameters()) for layer in (self.embed, self.project, self.output)),
            self.conv_weight.T,
            self.conv_bias,
            self.dt_bias,
            self.log_decay_rate,
            self.skip,
            self.norm_weight,
        ]
        return DeviceCode(
            SOURCES / "encoder/mamba2.cuh",
            f"Mamba2<{sizes}>",
            weights,
            SOURCES / "encoder/mamba2_learning.cuh",
        )
