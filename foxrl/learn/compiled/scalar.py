"""Reference: plugins/head/scalar.py, and munchausen_target in learn/dqn/losses.py."""

from typing import Any

import numpy as np

from foxrl.kernels.cpu.maths import Floats
from foxrl.learn.compiled.parts import HeadGradients, Transitions, arrays_of


class CompiledScalar:
    def __init__(self, head: Any) -> None:
        self._head, (self._weight, self._bias) = head, arrays_of(head).values()

    def values(self, features: Floats) -> Floats:
        return self._weight @ features.T + self._bias[:, None]

    def targets(self, features: Floats, steps: Transitions, choosing: Floats | None) -> Floats:
        values = self.values(features)
        following = values.take(steps.following, 1)
        log_policy = self._log_policy(following if choosing is None else choosing)
        soft_value = (np.exp(log_policy) * (following - self._head.tau * log_policy)).sum(0)
        bonus = self._bonus(values.take(steps.now, 1), steps) if self._head.bonus_from == "target" else 0
        return steps.reward + bonus + steps.discount * soft_value

    def learn(self, features: Floats, steps: Transitions, targets: Floats) -> HeadGradients:
        values, taken = self.values(features), (steps.action, np.arange(len(features)))
        if self._head.bonus_from == "online":
            targets = targets + self._bonus(values, steps)
        errors, slopes = values[taken] - targets, np.zeros_like(values)
        slopes[taken] = errors / len(errors)
        gradients = {"linear.weight": slopes @ features, "linear.bias": slopes.sum(1)}
        return HeadGradients(
            {"loss": float(errors @ errors) / 2 / len(errors)}, gradients, slopes.T @ self._weight
        )

    def _bonus(self, values: Floats, steps: Transitions) -> Floats:
        taken = self._log_policy(values)[steps.action, np.arange(len(steps.action))]
        return self._head.alpha * np.maximum(self._head.tau * taken, self._head.floor)

    def _log_policy(self, values: Floats) -> Floats:
        shifted = (values - values.max(0)) / self._head.tau
        return shifted - np.log(np.exp(shifted).sum(0))
