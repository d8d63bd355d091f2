"""The market's inputs at a live row, and a watch on whether they are like those of training."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.features.compiled import CompiledFeature
from foxrl.market.features.running import RunningFeature
from foxrl.market.rows import ALPHA_INPUTS, logistic
from foxrl.market.sampling import FEATURES, ROW
from foxrl.market.scaler import CLIP, Scaler
from foxrl.market.tape import Tape
from foxrl.messages import Warnings

_HALF_LIFE_ROWS, _UNUSUAL_DEVIATIONS = 100, 3.0
_FADING = 0.5 ** (1 / _HALF_LIFE_ROWS)
_BASIC = slice((ROW.fields or {})[FEATURES[0]][1] // 8, None)  # of a row, as doubles


class Signals(NamedTuple):
    """Those that came with a call. They are rounded to float32, as those of training are."""

    alpha_logit: float | None
    features: Mapping[str, float]


class LiveInputs:
    """`values` and `scaled` are of the last row, in the order of the scaler's names."""

    SAVED = ("_features", "_pool", "_recent", "unusual")

    def __init__(
        self,
        scaler: Scaler,
        features: Sequence[RunningFeature],
        has_alpha: bool,
        tape: Tape,
        warnings: Warnings,
    ) -> None:
        self._scaler, self._has_alpha, self._tape, self._warnings = scaler, has_alpha, tape, warnings
        self._columns = scaler.user_columns
        self._features = [feature for feature in features if not set(feature.names) <= set(FEATURES)]
        names = [*FEATURES, *ALPHA_INPUTS, *self._columns]
        self._signals = slice(len(FEATURES), len(names))
        names += [name for feature in self._features for name in feature.names]
        self._pool, self._basic = np.zeros(len(names)), tape.row.view(np.float64)[_BASIC]
        self._computes = [
            self._compute(feature, self._pool[None, names.index(feature.names[0]) :][:, : len(feature.names)])
            for feature in self._features
        ]
        self._places = np.array(list(map(names.index, scaler.names)))
        self._constant, self._mean = np.array(scaler.gain) == 0, np.array(scaler.mean)
        self._recent = np.zeros(len(scaler.names))  # a moving average of the scaled values
        self.unusual: tuple[str, ...] = ()
        self.show(Signals(None, {}))

    def checked(self, alpha_logit: float | None, features: Mapping[str, float]) -> Signals:
        if (alpha_logit is not None) != self._has_alpha or set(features) != set(self._columns):
            raise FoxrlError(
                f"This policy takes {'an' if self._has_alpha else 'no'} alpha_logit, "
                f"and the features {self._columns}."
            )
        if alpha_logit is None and not features:
            return Signals(None, {})
        with np.errstate(over="ignore"):
            given = np.array([alpha_logit or 0, *features.values()], np.float32)
        if not np.isfinite(given).all():
            raise FoxrlError("The alpha or a feature is NaN or infinite. Give the last value that is known.")
        alpha, *others = given.tolist()
        return Signals(alpha if self._has_alpha else None, dict(zip(features, others, strict=True)))

    def add_row(self, row: bytes, signals: Signals) -> None:
        """Between episodes too, since features remember."""
        self._tape.describe(row)
        self._pool[: len(FEATURES)] = self._basic
        for compute in self._computes:
            compute()
        self.show(signals)
        self._watch()

    def show(self, signals: Signals) -> None:
        """Beside the last row."""
        alpha = signals.alpha_logit or 0.0
        self.confidence = float(logistic(np.array(abs(alpha)))) if alpha else 0.5
        self._pool[self._signals] = (
            alpha,
            self.confidence,
            *(signals.features.get(name, 0) for name in self._columns),
        )
        self.values = self._pool[self._places]
        self.scaled = self._scaler.scaled(self.values)

    def _compute(self, feature: RunningFeature, values: NDArray[np.float64]) -> Callable[[], Any]:
        plugin, described = feature.feature, self._tape.described
        if isinstance(plugin, CompiledFeature) and type(plugin).compute is CompiledFeature.compute:
            return plugin.bound_to(described.addresses, values)
        # A copy, since a feature may keep what it is given.
        return lambda: np.copyto(values, feature.compute(deepcopy(described.rows)))

    def _watch(self) -> None:
        """An input that never varied in training has no scale, so any change in it counts as the largest."""
        changed = self._constant & (np.abs(self.values - self._mean) > 1e-6 * np.abs(self._mean))
        self._recent += (1 - _FADING) * (self.scaled + CLIP * changed - self._recent)
        distances = np.abs(self._recent)
        if not self.unusual and distances.max() <= _UNUSUAL_DEVIATIONS:
            return
        # An input stays on the list until it is well back, so that one at the edge does not flicker.
        earlier, self.unusual = (
            self.unusual,
            tuple(
                name
                for name, distance in zip(self._scaler.names, distances.tolist(), strict=True)
                if distance > _UNUSUAL_DEVIATIONS - (name in self.unusual)
            ),
        )
        if new := [name for name in self.unusual if name not in earlier]:
            self._warnings.add(
                "unlike_training",
                f"The feed is unlike the policy's training. The recent average of {', '.join(new)} is over "
                f"{_UNUSUAL_DEVIATIONS:g} standard deviations from what it was, so the verdict may not hold.",
            )
