"""Standardises the market's features by what they were on the training span."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.rows import Market

CLIP = 5.0  # standard deviations: order flow has heavy tails


@dataclass(frozen=True)
class Scaler:
    names: list[str]
    mean: list[float]
    gain: list[float]  # zero for a feature that never varied, about which nothing can be learnt

    @classmethod
    def fit(cls, market: Market, names: list[str], train: range) -> "Scaler":
        columns = (market.feature(name, slice(train.start, train.stop)) for name in names)
        mean, deviation = np.array([(column.mean(), column.std()) for column in columns]).T
        varies = deviation > 1e-9 * np.abs(mean)
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        return cls(names, mean.tolist(), gain.tolist())

    def apply(self, market: Market, rows: NDArray[Any]) -> NDArray[np.float32]:
        table = np.empty((len(rows), len(self.names)), np.float32)
        for column, name, mean, gain in zip(table.T, self.names, self.mean, self.gain, strict=True):
            column[:] = ((market.feature(name, rows) - mean) * gain).clip(-CLIP, CLIP)
        return table
