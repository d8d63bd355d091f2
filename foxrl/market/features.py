"""The market's part of the state. Each value depends only on records up to its row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from foxrl.market.events import PRICE, SIZE, Events
from foxrl.market.records import ASK, BID, NANO

WINDOW_ROWS = 5
MAX_TAU_S = 60.0  # uncapped, the time since a trade would tell the network where it is in the file
_SHORTEST_ROW_S = 1e-6  # rows can share a timestamp


class Features(NamedTuple):
    alpha_logit: NDArray[Any]
    alpha_confidence: NDArray[Any]
    spread_bps: NDArray[Any]
    spread_ticks: NDArray[Any]
    l1_imbalance: NDArray[Any]
    ofi_sum_5: NDArray[Any]
    mid_drift_5: NDArray[Any]
    log_tau: NDArray[Any]
    log_event_rate: NDArray[Any]


def compute_features(
    events: Events,
    books: NDArray[Any],
    rows: NDArray[Any],
    first: NDArray[Any],
    interval: int,
    alpha_logit: NDArray[Any],
) -> Features:
    """`books` are the tradable ones. `rows`, and the `first` book of each row's segment, index them."""
    touch = events.levels[books, :, 0].astype(np.int64)
    time_ns = events.book_ns[books]
    mid = touch[:, :, PRICE].sum(1) / 2
    window_start = np.maximum(rows - WINDOW_ROWS * interval, first)

    flow = _queue_growth(touch[:, BID], side=1) - _queue_growth(touch[:, ASK], side=-1)
    total_flow = np.cumsum(np.where(events.is_snapshot[books], 0, flow))
    spread = touch[rows, ASK, PRICE] - touch[rows, BID, PRICE]
    since_trade_s = (time_ns[rows] - events.last_trade_ns[books[rows]]).astype(np.float64) / NANO
    row_s = (time_ns[rows] - time_ns[rows - interval]) / NANO
    # A ratio of prices means nothing unless both are positive, and those of spreads need not be.
    now, before = mid[rows], mid[window_start]
    growth = np.divide(now, before, out=np.ones(len(rows)), where=(now > 0) & (before > 0))
    return Features(
        alpha_logit=alpha_logit,
        alpha_confidence=expit(np.abs(alpha_logit)),
        spread_bps=np.divide(1e4 * spread, now, out=np.zeros(len(rows)), where=now > 0),
        spread_ticks=spread,
        l1_imbalance=touch[rows, BID, SIZE] / touch[rows, :, SIZE].sum(1),
        ofi_sum_5=total_flow[rows] - total_flow[window_start],
        mid_drift_5=1e4 * np.log(growth),
        log_tau=np.log1p(np.minimum(since_trade_s, MAX_TAU_S)),
        log_event_rate=np.log1p(interval / np.maximum(row_s, _SHORTEST_ROW_S)),
    )


def _queue_growth(quotes: NDArray[Any], side: int) -> NDArray[Any]:
    """One side's term of the order-flow imbalance of Cont, Kukanov and Stoikov (2014)."""
    improvement = side * np.diff(quotes[:, PRICE])
    growth = np.zeros(len(quotes), np.int64)
    growth[1:] = (improvement >= 0) * quotes[1:, SIZE] - (improvement <= 0) * quotes[:-1, SIZE]
    return growth
