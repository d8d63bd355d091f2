"""Reference: plugins/encoder/mlp.py. Without layers it is the identity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.kernels.cpu.maths import Floats
from foxrl.learn.compiled.parts import Gradients, arrays_of


class CompiledMlp:
    def __init__(self, encoder: Any) -> None:
        arrays, self._stack = list(arrays_of(encoder).values()), encoder.context
        self._layers = list(zip(arrays[::2], arrays[1::2], strict=True))

    def start(self, episodes: int) -> None:
        self._stacked: Floats | None = None

    def step(self, observations: Floats) -> Floats:
        episodes, inputs = observations.shape
        earlier = (
            np.zeros((episodes, self._stack * inputs), np.float32) if self._stacked is None else self._stacked
        )
        self._stacked = np.concatenate([earlier[:, inputs:], observations], 1)
        return self._through_layers(self._stacked)

    def encode(self, observations: Floats, rows: NDArray[Any]) -> Floats:
        length, batch, inputs = observations.shape
        padded = np.zeros((self._stack - 1 + length, batch, inputs), np.float32)
        padded[self._stack - 1 :] = observations
        stacked = padded.reshape(-1, inputs).take(rows[:, None] + batch * np.arange(self._stack), 0)
        return self._through_layers(stacked.reshape(len(rows), -1))

    def _through_layers(self, stacked: Floats) -> Floats:
        self._hidden = [stacked]
        for weight, bias in self._layers:
            summed = self._hidden[-1] @ weight.T
            summed += bias
            self._hidden.append(np.maximum(summed, 0, out=summed))
        return self._hidden[-1]

    def backward(self, d_features: Floats) -> Gradients:
        gradients, d_hidden, ones = {}, d_features, np.ones(len(d_features), np.float32)
        for index in reversed(range(len(self._layers))):
            d_summed = d_hidden * (self._hidden[index + 1] > 0)
            gradients[f"layers.{index}.weight"] = d_summed.T @ self._hidden[index]
            gradients[f"layers.{index}.bias"] = ones @ d_summed
            if index:
                d_hidden = d_summed @ self._layers[index][0]
        return gradients
