"""Reference: plugins/head/scalar.py, and munchausen_target in learn/losses.py."""

from typing import Any, Self

import numpy as np

from foxrl.kernels.cpu.maths import Floats
from foxrl.learn.compiled.parts import Learnt, Transitions, arrays_of


class ScalarLearner:
    def __init__(self, head: Any) -> None:
        self._head, (self._weight, self._bias) = head, arrays_of(head).values()

    def learn(
        self,
        features: Floats,
        target: Self,
        target_features: Floats,
        choosing: Floats | None,
        steps: Transitions,
    ) -> Learnt:
        head, taken = self._head, (steps.action, np.arange(len(features)))
        values, target_values = self._values(features), target._values(target_features)
        following = target_values.take(steps.following, 1)
        bonus = self._log_policy(values if head.bonus_from == "online" else target_values.take(steps.now, 1))[
            taken
        ]
        log_policy = self._log_policy(following if choosing is None else self._values(choosing))
        soft_value = (np.exp(log_policy) * (following - head.tau * log_policy)).sum(0)
        wanted = (
            steps.reward + head.alpha * np.maximum(head.tau * bonus, head.floor) + steps.discount * soft_value
        )
        errors, slopes = values[taken] - wanted, np.zeros_like(values)
        slopes[taken] = errors / len(errors)
        gradients = {"linear.weight": slopes @ features, "linear.bias": slopes.sum(1)}
        return Learnt({"loss": float(errors @ errors) / 2 / len(errors)}, gradients, slopes.T @ self._weight)

    def _values(self, features: Floats) -> Floats:
        """[actions, rows]"""
        return self._weight @ features.T + self._bias[:, None]

    def _log_policy(self, values: Floats) -> Floats:
        shifted = (values - values.max(0)) / self._head.tau
        return shifted - np.log(np.exp(shifted).sum(0))
