"""Standardises the market's features by what they were on the training span."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.features import Features

CLIP = 5.0  # standard deviations: order flow has heavy tails


@dataclass(frozen=True)
class Scaler:
    names: list[str]
    mean: list[float]
    gain: list[float]  # zero for a feature that never varied, about which nothing can be learnt

    @classmethod
    def fit(cls, features: Features, names: list[str], train: range) -> "Scaler":
        table = _table(features, names)[train.start : train.stop]
        mean, deviation = table.mean(0), table.std(0)
        varies = deviation > 1e-9 * np.maximum(np.abs(mean), 1)
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        return cls(names, mean.tolist(), gain.tolist())

    def apply(self, features: Features) -> NDArray[np.float32]:
        scaled = (_table(features, self.names) - self.mean) * self.gain
        return scaled.clip(-CLIP, CLIP).astype(np.float32)


def _table(features: Features, names: list[str]) -> NDArray[Any]:
    return np.column_stack([getattr(features, name).astype(np.float64) for name in names])
