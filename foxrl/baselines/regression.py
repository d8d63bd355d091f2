"""Linear forecasts of the mid's moves, from the market's inputs as the policy sees them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from foxrl.sim.config import SimConfig

_CHUNK_ROWS, _MOST_ROWS = 1 << 16, 1 << 19  # the latest rows are fitted
_ITERATIONS, _NO_WEIGHT = 200, 1e15
_CAUTION = 3  # times the likeliest ridge, since a useless input costs more than a weak one brings
_PARTS_OF_THE_HORIZON = (10, 60, 3)


def fit_forecasts(sim_config: SimConfig, rows: range) -> dict[int, list[float]]:
    """The inputs' weights, by the steps ahead. No move reaches beyond these rows, or across a break."""
    market, rows, forecasts = sim_config.market, rows[-_MOST_ROWS:], {}
    for steps in dict.fromkeys(max(sim_config.horizon // part, 1) for part in _PARTS_OF_THE_HORIZON):
        now, later = slice(rows.start, rows.stop - steps), slice(rows.start + steps, rows.stop)
        moves = np.zeros(rows.stop)
        moves[now] = (market.mid_ticks[later] - market.mid_ticks[now]) * (
            market.row_segment[later] == market.row_segment[now]
        )
        with threadpool_limits(1, "blas"):  # so that the sums are the same on any number of cores
            forecasts[steps] = sparse_fit(sim_config, now, moves, steps).tolist()
    return forecasts


def chunks_of(rows: range | slice) -> list[NDArray[Any]]:
    return np.array_split(np.arange(rows.start, rows.stop), -(-(rows.stop - rows.start) // _CHUNK_ROWS))


def sparse_fit(sim_config: SimConfig, fitted: slice, moves: NDArray[Any], steps: int = 1) -> NDArray[Any]:
    """Sparse Bayesian regression (Tipping 2001): each input gets its own ridge, and most get no weight.

    There is no constant, since a span's trend is no signal. Moves of several `steps` overlap, and so
    count for less.
    """
    count = len(sim_config.scaler.names)
    gram, moment, noise = np.zeros((count, count)), np.zeros(count), steps * np.mean(moves[fitted] ** 2)
    for rows in chunks_of(fitted):
        inputs = sim_config.scaler.apply(sim_config.market, rows).astype(np.float64)
        gram, moment = gram + inputs.T @ inputs, moment + inputs.T @ moves[rows]
    ridges = 1e-3 * gram.diagonal() + 1
    for _ in range(_ITERATIONS):
        inverse = np.linalg.inv(gram + np.diag(ridges))
        weights, determined = inverse @ moment, 1 - ridges * inverse.diagonal()
        ridges = (_CAUTION * noise * determined / (weights**2 + 1e-30)).clip(1, _NO_WEIGHT)
        ridges[determined < 1e-6] = _NO_WEIGHT
    return np.where(ridges < _NO_WEIGHT, weights, 0)
