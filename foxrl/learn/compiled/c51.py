"""Reference: plugins/head/c51.py."""

import math
from typing import Any

import numpy as np

from foxrl.kernels.cpu import c51 as kernels
from foxrl.kernels.cpu.maths import Floats
from foxrl.learn.compiled.parts import HeadGradients, Transitions, arrays_of


class CompiledC51:
    def __init__(self, head: Any) -> None:
        weight, bias = arrays_of(head).values()
        self._head, self._layer = head, (weight, bias, head.support.numpy())

    def values(self, features: Floats) -> Floats:
        values: Floats = kernels.distributions(*self._layer, features, False)[1]
        return values

    def values_and_quantiles(self, features: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Each is [actions, rows]. A quantile is given as the index of its atom."""
        chances, values, totals = kernels.distributions(*self._layer, features, True)
        return values, kernels.atoms_within(chances, levels[: len(values)] * totals)

    def targets(self, features: Floats, steps: Transitions, choosing: Floats | None) -> Floats:
        terms = np.float32(self._head.action_gap), np.float32(self._head.loss_knee or math.inf)
        best = np.empty(0, np.int64) if choosing is None else choosing.argmax(0)
        mass: Floats = kernels.targets(*self._layer, features, *steps, best, *terms)
        return mass

    def learn(self, features: Floats, steps: Transitions, targets: Floats) -> HeadGradients:
        loss, edge_mass, d_weight, d_bias, d_features = kernels.learn(
            *self._layer, features, steps.action, targets, float(self._head.mean_weight)
        )
        gradients = {"linear.weight": d_weight, "linear.bias": d_bias}
        return HeadGradients({"loss": loss, "edge_mass": edge_mass}, gradients, d_features)
