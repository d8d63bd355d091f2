"""Reference: plugins/encoder/mamba2.py. The embedding is folded into the projection, which shrinks it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.kernels.cpu import mamba2 as kernels
from foxrl.kernels.cpu.maths import Floats
from foxrl.learn.compiled.parts import Gradients, arrays_of


class _Mamba2:
    def __init__(self, encoder: Any) -> None:
        arrays, self.context, self._window = arrays_of(encoder), encoder.context, encoder.window
        self._embed, self._bias = arrays["embed.weight"], arrays["embed.bias"]
        self._project, self._output = arrays["project.weight"], arrays["output.weight"]
        self._weights = kernels.Weights(*(arrays[name] for name in kernels.Weights._fields))

    def _allocate(self, rows: int) -> None:
        self._seen = np.ones((rows, self._embed.shape[1] + 1), np.float32)  # the last input carries the bias
        self._projected, self._normed = (
            np.empty((len(own), rows), np.float32) for own in (self._project, self._output)
        )
        self._work = kernels.Work.allocate(self._weights, self._window, rows)

    def _fold(self) -> None:
        self._embedding = np.concatenate([self._embed, self._bias[:, None]], 1)
        self._folded = self._project @ self._embedding


class Mamba2Player(_Mamba2):
    """It plays one batch at a time, with the weights that it had at the `start`."""

    def start(self, batch: int) -> tuple[Any, ...]:
        self._allocate(batch)
        self._fold()
        mixed, heads, width = len(self._weights.conv_bias), len(self._weights.skip), len(self._output)
        shapes = (kernels.CONV_WIDTH, mixed), (self._window, (mixed + width) // 2), (self._window, heads)
        return np.zeros(1, np.int64), *(np.zeros((*shape, batch), np.float32) for shape in shapes)

    def step(self, observation: Tensor, memory: tuple[Any, ...]) -> tuple[Tensor, tuple[Any, ...]]:
        self._seen[:, :-1] = observation.numpy()
        np.matmul(self._folded, self._seen.T, out=self._projected)
        kernels.step(self._weights, self._projected, memory, self._work, self._normed)
        features = self._output @ self._normed
        features += self._embedding @ self._seen.T
        return torch.from_numpy(features.T), memory


class Mamba2Learner(_Mamba2):
    _shape: tuple[int, ...] = ()

    def encode(self, observations: Floats, rows: NDArray[Any]) -> Floats:
        if observations.shape != self._shape:
            self._shape = observations.shape
            self._allocate(len(observations) * observations.shape[1])
            self._d_work, self._d_projected = (
                kernels.Work(*map(np.empty_like, self._work)),
                np.empty_like(self._projected),
            )
        self._rows = rows
        self._seen.reshape(*self._shape[:2], -1)[..., :-1] = observations
        self._fold()
        np.matmul(self._folded, self._seen.T, out=self._projected)
        kernels.forward(self._weights, self._projected, self._shape[1], self._work, self._normed)
        features = self._normed.T @ self._output.T
        features += self._seen @ self._embedding.T
        return features.take(rows, 0)

    def backward(self, d_features: Floats) -> Gradients:
        d_all = np.zeros(self._normed.shape[::-1], np.float32)
        d_all[self._rows] = d_features
        d_weights = kernels.Weights(*(np.zeros(own.shape, np.float32) for own in self._weights))
        forward = self._weights, self._projected, self._shape[1], self._work
        kernels.backward(*forward, self._output.T @ d_all.T, d_weights, self._d_projected, self._d_work)
        d_folded = self._d_projected @ self._seen
        d_embedding = d_all.T @ self._seen + self._project.T @ d_folded
        return d_weights._asdict() | {
            "embed.weight": d_embedding[:, :-1],
            "embed.bias": d_embedding[:, -1],
            "project.weight": d_folded @ self._embedding.T,
            "output.weight": d_all.T @ self._normed.T,
        }
