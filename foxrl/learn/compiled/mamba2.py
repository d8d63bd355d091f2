"""Reference: plugins/encoder/mamba2.py.

The embedding is folded into the projection, which shrinks it, and joins the output layer as more inputs.
So both read `stacked`: the normed sums, the observations, and a row of ones for the bias.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.kernels.cpu import mamba2 as kernels
from foxrl.kernels.cpu.calls import bound
from foxrl.kernels.cpu.mamba2_backward import backward
from foxrl.kernels.cpu.maths import ONE, ZERO, Floats, add_scaled, allocating, set_shifted
from foxrl.learn.compiled.parts import Gradients, arrays_of

_LAYERS = ("embed.weight", "embed.bias", "project.weight", "output.weight")


class CompiledMamba2:
    def __init__(self, encoder: Any) -> None:
        arrays, self._window, self._width = arrays_of(encoder), encoder.window, encoder.width
        self._layers = tuple(arrays[name] for name in _LAYERS)
        self._weights = kernels.Weights(*(arrays[name] for name in kernels.Weights._fields))
        self._shape: tuple[int, ...] = ()

    def start(self, episodes: int) -> None:
        self._allocate(episodes)
        mixed, heads = len(self._weights.conv_bias), len(self._weights.skip)
        rings = (kernels.CONV_WIDTH, mixed), (self._window, (mixed + self._width) // 2), (self._window, heads)
        memory = np.zeros(1, np.int64), *(np.zeros((*ring, episodes), np.float32) for ring in rings)
        self._folded = _fold(*self._layers)[1:]
        normed = self._stacked[: self._width]
        self._step = bound(kernels.step, self._weights, self._projected, memory, self._work, normed)

    def step(self, observations: Floats) -> Floats:
        projection, output = self._folded
        self._stacked[self._width : -1] = observations.T
        np.dot(projection, self._stacked[self._width :], self._projected)
        self._step()
        return np.dot(self._stacked.T, output.T)

    def encode(self, observations: Floats, rows: NDArray[Any]) -> Floats:
        if observations.shape != self._shape:
            self._shape = observations.shape
            self._allocate(len(observations) * observations.shape[1])
            self._state = (
                self._layers,
                self._weights,
                self._shape[1],
                self._stacked,
                self._projected,
                self._work,
            )
            d_work = kernels.Work.allocate(self._weights, self._window, self._stacked.shape[1])
            self._d_state = (
                kernels.Weights(*map(np.empty_like, self._weights)),
                np.empty_like(self._projected),
                d_work,
            )
        self._rows = rows
        features: Floats = _encode(*self._state, np.ascontiguousarray(observations), rows)
        return features

    def backward(self, d_features: Floats) -> Gradients:
        d_layers = _backward(*self._state, *self._d_state, d_features, self._rows)
        return dict(zip((*_LAYERS, *kernels.Weights._fields), (*d_layers, *self._d_state[0]), strict=True))

    def _allocate(self, rows: int) -> None:
        embed, _, project, _ = self._layers
        self._stacked = np.ones((self._width + embed.shape[1] + 1, rows), np.float32)
        self._projected = np.empty((len(project), rows), np.float32)
        self._work = kernels.Work.allocate(self._weights, self._window, rows)


@allocating
def _fold(embed: Floats, bias: Floats, project: Floats, output: Floats) -> tuple[Floats, Floats, Floats]:
    """The embedding with its bias, the projection of that, and the output layer beside it."""
    width, inputs = embed.shape
    embedding = np.empty((width, inputs + 1), np.float32)
    both = np.empty((width, width + inputs + 1), np.float32)
    for i in range(width):
        set_shifted(embedding[i, :inputs], embed[i], ZERO)
        embedding[i, inputs] = bias[i]
        set_shifted(both[i, :width], output[i], ZERO)
        set_shifted(both[i, width:], embedding[i], ZERO)
    return embedding, np.dot(project, embedding), both


@allocating
def _encode(
    layers: Any,
    weights: Any,
    apart: int,
    stacked: Floats,
    projected: Floats,
    work: Any,
    observations: Floats,
    rows: Any,
) -> Floats:
    _, projection, output = _fold(*layers)
    width, seen = len(output), observations.reshape(stacked.shape[1], -1)
    for i in range(seen.shape[1]):
        set_shifted(stacked[width + i], seen[:, i], ZERO)
    np.dot(projection, stacked[width:], projected)
    kernels.forward(weights, projected, apart, work, stacked[:width])
    all_features, features = np.dot(stacked.T, output.T), np.empty((len(rows), width), np.float32)
    for at in range(len(rows)):
        set_shifted(features[at], all_features[rows[at]], ZERO)
    return features


@allocating
def _backward(
    layers: Any,
    weights: Any,
    apart: int,
    stacked: Floats,
    projected: Floats,
    work: Any,
    d_weights: Any,
    d_projected: Floats,
    d_work: Any,
    d_features: Floats,
    rows: Any,
) -> tuple[Floats, ...]:
    embedding, project, output = _fold(*layers)[0], layers[2], layers[3]
    width, d_all_features = len(output), np.zeros((stacked.shape[1], len(output)), np.float32)
    for at in range(len(rows)):
        set_shifted(d_all_features[rows[at]], d_features[at], ZERO)
    backward(
        weights, projected, apart, work, np.dot(output.T, d_all_features.T), d_weights, d_projected, d_work
    )
    d_projection, d_both = np.dot(d_projected, stacked[width:].T), np.dot(d_all_features.T, stacked.T)
    d_embedding = np.dot(project.T, d_projection)
    for i in range(width):
        add_scaled(d_embedding[i], d_both[i, width:], ONE)
    return d_embedding[:, :-1], d_embedding[:, -1], np.dot(d_projection, embedding.T), d_both[:, :width]
