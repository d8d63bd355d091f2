"""Features with a long memory, which reaches back before the episode. Each number is a half-life in rows."""

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.features.memory import MidMoves, MovingAverages

# Four times apart, so that two neighbours together stand in for any half-life between them.
_HALF_LIVES = {"imbalance": (2, 8, 32, 128, 512), "move": (2, 8, 32, 128, 512), "volume": (8, 128)}
_OF_VOLATILITY, _OF_TRADE_PRICES = (16, 256), (1, 4, 16)
_NO_TRADE_WEIGHT = 0.02  # of the mid itself, so that an old trade fades


class Averages:
    """Of the imbalance at the touch, the mid's moves, and signed volume."""

    columns = signed = tuple(f"{name}_{rows}" for name, some in _HALF_LIVES.items() for rows in some)

    def __init__(self) -> None:
        self._moves, self._averages = MidMoves(), list(map(MovingAverages, _HALF_LIVES.values()))

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        series = rows.basic["l1_imbalance"] - 0.5, self._moves(rows), np.arcsinh(rows.bought - rows.sold)
        return np.hstack(
            [averages(values, rows.is_first) for averages, values in zip(self._averages, series, strict=True)]
        )


class TradePrices:
    """The average price of recent rows' trades, less the mid, as the inverse sinh of that in ticks."""

    columns = signed = tuple(f"over_{rows}" for rows in _OF_TRADE_PRICES)

    def __init__(self) -> None:
        self._prices, self._weights = MovingAverages(_OF_TRADE_PRICES), MovingAverages(_OF_TRADE_PRICES)

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        lots, mids = rows.bought + rows.sold, rows.prices[:, :, 0].mean(1, keepdims=True)
        prices = self._prices(rows.turnover / lots.clip(1), rows.is_first)
        weights = self._weights(np.sign(lots), rows.is_first)
        return np.arcsinh((prices - weights * mids) / (weights + _NO_TRADE_WEIGHT))


class Volatility:
    """ln(1 + the root mean square of the mid's moves in ticks)"""

    columns, signed = tuple(f"over_{rows}" for rows in _OF_VOLATILITY), ()

    def __init__(self) -> None:
        self._moves = MidMoves()
        self._squares, self._weights = MovingAverages(_OF_VOLATILITY), MovingAverages(_OF_VOLATILITY)

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        squares = self._squares(self._moves(rows) ** 2, rows.is_first)
        return np.log1p(np.sqrt(squares / self._weights(np.ones(len(squares)), rows.is_first)))
