"""Standardises the market's features by what they were on the training span."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.core.library import DECLARED, call
from foxrl.market.rows import ALPHA_INPUTS, Market

CLIP = float(DECLARED.constant("CLIP"))
_ROWS_IN_CACHE = 8192
# The basic inputs that have a direction, each with the value that has none.
NEUTRAL = {"alpha_logit": 0.0, "l1_imbalance": 0.5, "ofi_sum_5": 0.0, "mid_drift_5": 0.0}


@dataclass(frozen=True)
class Scaler:
    names: list[str]
    mean: list[float]
    gain: list[float]  # zero for a feature that never varied, about which nothing can be learnt
    signed: list[str] = field(default_factory=list)  # other inputs that have a direction, and none at 0

    @property
    def user_columns(self) -> list[str]:
        return self.names[: self.names.index(ALPHA_INPUTS[0])]

    @property
    def is_mirrored(self) -> list[bool]:
        """For each input, whether a seller sees it negated."""
        return [name in NEUTRAL or name in self.signed for name in self.names]

    @classmethod
    def fit(cls, market: Market, names: list[str], train: range, symmetric: bool = False) -> "Scaler":
        """With `symmetric`, negating an input that has a direction gives that of the mirrored market."""
        columns = (market.feature(name, slice(train.start, train.stop)) for name in names)
        mean, deviation = np.array([(column.mean(), column.std()) for column in columns]).T
        varies = deviation > 1e-9 * np.abs(mean)
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        signed = [name for name in names if name in market.signed and name not in NEUTRAL]
        if symmetric:
            neutral = dict.fromkeys(signed, 0.0) | NEUTRAL
            mean = np.array([neutral.get(name, value) for name, value in zip(names, mean, strict=True)])
        return cls(names, mean.tolist(), gain.tolist(), signed)

    def apply(self, market: Market, rows: NDArray[Any]) -> NDArray[np.float32]:
        table = np.empty((len(rows), len(self.names)), np.float32)
        mean, gain = np.array([self.mean, self.gain], np.float64)
        for first in range(0, len(rows), _ROWS_IN_CACHE):
            some = rows[first : first + _ROWS_IN_CACHE]
            is_a_run = (np.diff(some) == 1).all()
            chosen = slice(some[0], some[-1] + 1) if is_a_run else some
            columns = np.array([market.feature(name, chosen) for name in self.names], np.float64)
            call("scale_columns", columns, len(self.names), len(some), mean, gain, table[first:])
        return table
