"""The market's inputs at a live row, and a watch on whether they are like those of training."""

import math
from array import array
from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import compress
from typing import NamedTuple

import numpy as np

from foxrl.errors import FoxrlError
from foxrl.market.core.library import DECLARED, bind
from foxrl.market.features.compiled import CompiledFeature
from foxrl.market.features.running import RunningFeature
from foxrl.market.rows import ALPHA_INPUTS, logistic
from foxrl.market.sampling import FEATURES
from foxrl.market.scaler import Scaler
from foxrl.market.tape import Tape
from foxrl.messages import Warnings
from foxrl.native.library import address
from foxrl.native.structs import bytes_of

_UNUSUAL_DEVIATIONS = 3.0
_WEIGHT = 1 - 0.5 ** (1 / 100)  # of a row in the recent average, whose half-life is 100 rows
_INPUTS = DECLARED.struct("LiveInputs")
_NEWLY_UNUSUAL = DECLARED.enum("Standing").index("NEWLY_UNUSUAL")


class GivenSignals(NamedTuple):
    """Those that came with a call. They are rounded to float32, as those of training are."""

    alpha_logit: float | None
    features: Mapping[str, float]


NO_SIGNALS = GivenSignals(None, {})


class LiveInputs:
    """`values` and `scaled` are of the last row, in the order of the scaler's names."""

    SAVED = (
        *(("_features", list[RunningFeature]), ("_pool", np.ndarray), ("_recent", np.ndarray)),
        *(("unusual", tuple[str, ...]), ("_shown", GivenSignals | None), ("confidence", float)),
    )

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
        self._pool = np.zeros(len(names))
        self._basic = bytes_of(self._pool[: len(FEATURES)])
        self._basic_in_row = bytes_of(tape.row)[-len(self._basic) :]
        jobs, self._plugins = [], []
        for feature in self._features:
            plugin, values = (
                feature.feature,
                self._pool[names.index(feature.names[0]) :][: len(feature.names)],
            )
            if isinstance(plugin, CompiledFeature) and type(plugin).compute is CompiledFeature.compute:
                jobs.append(plugin.job(values))
            else:
                self._plugins.append((feature, values))
        self._compute = bind(
            "compute_features", np.array(jobs, np.int64), len(jobs), tape.described.addresses
        )
        self.values, self.scaled, self._recent = np.zeros((3, len(scaler.names)))
        places, terms = np.array(list(map(names.index, scaler.names))), np.array([scaler.mean, scaler.gain])
        self._standings = np.zeros(len(places), np.uint8)
        self._arrays = self._pool, places, *terms, self.values, self.scaled, self._recent, self._standings
        inputs = np.array([(*map(address, self._arrays), len(places), _UNUSUAL_DEVIATIONS)], _INPUTS)
        self._scale_new_row, self._scale_again = (
            bind("scale_inputs", inputs, weight) for weight in (_WEIGHT, 0.0)
        )
        self._shown: GivenSignals | None = None
        self.confidence = 0.5
        self.show(NO_SIGNALS)

    @property
    def unusual(self) -> tuple[str, ...]:
        return tuple(compress(self._scaler.names, self._standings))

    @unusual.setter
    def unusual(self, names: tuple[str, ...]) -> None:
        self._standings[:] = [name in names for name in self._scaler.names]

    def checked(self, alpha_logit: float | None, features: Mapping[str, float]) -> GivenSignals:
        if alpha_logit is None and not (features or self._has_alpha or self._columns):
            return NO_SIGNALS
        if (alpha_logit is not None) != self._has_alpha or set(features) != set(self._columns):
            raise FoxrlError(
                f"This policy takes {'an' if self._has_alpha else 'no'} alpha_logit, "
                f"and the features {self._columns}."
            )
        given = [alpha_logit or 0, *(math.nan if value is None else value for value in features.values())]
        alpha, *others = rounded = array("f", map(float, given))
        if not all(map(math.isfinite, rounded)):
            raise FoxrlError("The alpha or a feature is NaN or infinite. Give the last value that is known.")
        return GivenSignals(alpha if self._has_alpha else None, dict(zip(features, others, strict=True)))

    def add_row(self, row: bytes, signals: GivenSignals) -> None:
        """Between episodes too, since features remember."""
        self._tape.describe(row)
        self._basic[:] = self._basic_in_row
        self._compute()
        for feature, values in self._plugins:  # each gets a copy, since it may keep what it is given
            values[:] = feature.compute(deepcopy(self._tape.described.rows))[0]
        self._put(signals)
        if self._scale_new_row():
            new = ", ".join(compress(self._scaler.names, self._standings == _NEWLY_UNUSUAL))
            self._warnings.add(
                "unlike_training",
                f"The feed is unlike the policy's training. The recent average of {new} is over "
                f"{_UNUSUAL_DEVIATIONS:g} standard deviations from what it was, so the verdict may not hold.",
            )

    def show(self, signals: GivenSignals) -> None:
        """Beside the last row."""
        self._put(signals)
        self._scale_again()

    def _put(self, signals: GivenSignals) -> None:
        if signals is not self._shown:
            alpha, self._shown = signals.alpha_logit or 0.0, signals
            self.confidence = float(logistic(np.array(abs(alpha))))
            columns = (signals.features.get(name, 0) for name in self._columns)
            self._pool[self._signals] = alpha, self.confidence, *columns
