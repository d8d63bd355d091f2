"""A Mamba-2 encoder on the CPU's kernels. The embedding is folded into the projection, which makes that smaller."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from foxrl.kernels.cpu import mamba2 as kernels


class CompiledMamba2:
    def __init__(self, encoder: Any) -> None:
        self.width, self.context, self._window, self._state = (
            encoder.width,
            encoder.context,
            encoder.window,
            encoder.state,
        )
        self._layers = encoder.embed.weight, encoder.embed.bias, encoder.project.weight, encoder.output.weight
        self._others = [getattr(encoder, name) for name in kernels.Weights._fields]
        self._weights = kernels.Weights(*(own.detach().numpy() for own in self._others))

    def __call__(self, observations: Tensor) -> Tensor:
        features: Tensor = _Encode.apply(
            observations, self._window, self._weights, *self._layers, *self._others
        )
        return features

    def start(self, batch: int) -> tuple[Any, ...]:
        """Beside the past, the memory holds what every step would work out or allocate again."""
        embed, bias, project, output = (own.detach() for own in self._layers)
        mixed, heads = len(self._weights.conv_bias), len(self._weights.skip)
        shapes = (kernels.CONV_WIDTH, mixed), (self._window, self.width + self._state), (self._window, heads)
        past = (np.zeros(1, np.int64), *(np.zeros((*shape, batch), np.float32) for shape in shapes))
        both = torch.cat([project, torch.eye(self.width)])
        work, out = kernels.Work.allocate(self._weights, self._window, batch), torch.empty(len(both), batch)
        return (
            past,
            work,
            both @ embed,
            both @ bias[:, None],
            output,
            out,
            *out.split(len(project)),
            torch.empty(self.width, batch),
        )

    def step(self, observation: Tensor, memory: tuple[Any, ...]) -> tuple[Tensor, tuple[Any, ...]]:
        past, work, weight, bias, output, both, projected, embedded, normed = memory
        torch.addmm(bias, weight, observation.T, out=both)
        kernels.step(self._weights, projected.numpy(), past, work, normed.numpy())
        return torch.addmm(embedded, output, normed).T, memory


class _Encode(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, observations: Tensor, window: int, weights: kernels.Weights, *parameters: Tensor
    ) -> Tensor:
        (batch, length, inputs), (embed, bias, project, output) = observations.shape, parameters[:4]
        seen = torch.ones(length, batch, inputs + 1)  # the last input carries the bias
        seen[..., :inputs] = observations.transpose(0, 1)
        seen, embed = seen.flatten(0, 1), torch.cat([embed, bias[:, None]], 1)
        projected, normed = (project @ embed) @ seen.T, torch.empty(len(output), len(seen))
        work = kernels.Work.allocate(weights, window, len(seen))
        kernels.forward(weights, projected.numpy(), batch, work, normed.numpy())
        context.kept = seen, embed, project, output, weights, projected, work, normed
        return (seen @ embed.T).addmm_(normed.T, output.T).view(length, batch, -1).transpose(0, 1)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        seen, embed, project, output, weights, projected, work, normed = context.kept
        batch, d_features = len(upstream[0]), upstream[0].transpose(0, 1).flatten(0, 1).T
        d_weights, d_projected = kernels.Weights(*map(np.zeros_like, weights)), torch.empty_like(projected)
        d_work, d_normed = kernels.Work(*map(np.empty_like, work)), output.T @ d_features
        kernels.backward(
            weights, projected.numpy(), batch, work, d_normed.numpy(), d_weights, d_projected.numpy(), d_work
        )
        d_folded = d_projected @ seen
        d_embed = (d_features @ seen).addmm_(project.T, d_folded)
        d_layers = d_embed[:, :-1], d_embed[:, -1], d_folded @ embed.T, d_features @ normed.T
        return None, None, None, *d_layers, *map(torch.from_numpy, d_weights)
