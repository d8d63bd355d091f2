"""What features keep of earlier rows. Nothing reaches across a break, or depends on where a chunk ends."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.core.library import call


class Previous:
    """Each row's predecessor. The first after a break is its own."""

    def __init__(self) -> None:
        self._last: NDArray[Any] | None = None

    def __call__(self, values: NDArray[Any], is_first: NDArray[np.bool_]) -> NDArray[Any]:
        previous = np.concatenate([values[:1] if self._last is None else self._last, values[:-1]])
        previous[is_first], self._last = values[is_first], values[-1:].copy()
        return previous


class MidMoves:
    """In ticks, since the row before."""

    def __init__(self) -> None:
        self._previous = Previous()

    def __call__(self, rows: Rows) -> NDArray[np.float64]:
        mids = (rows.prices[:, 0, 0] + rows.prices[:, 1, 0]) / 2
        return mids - self._previous(mids, rows.is_first)


class MovingAverages:
    """[rows] to [rows, half-lives]. Each starts from zero."""

    def __init__(self, half_lives: Sequence[int]) -> None:
        self._decays, self._latest = 0.5 ** (1 / np.array(half_lives)), np.zeros(len(half_lives))

    def __call__(self, values: NDArray[np.float64], is_first: NDArray[np.bool_]) -> NDArray[np.float64]:
        averages = np.empty((len(values), len(self._decays)))
        rows = np.ascontiguousarray(values, np.float64), np.ascontiguousarray(is_first, bool), len(values)
        call("moving_averages", *rows, self._decays, self._latest, len(self._decays), averages)
        return averages
