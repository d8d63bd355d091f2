"""What a plain rule for `task=trade` is given, and what it supplies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import ArrayLike

from foxrl.contracts.quoter import Standing
from foxrl.contracts.seen import Background


class TradingTerms(NamedTuple):
    """What is known before the first order."""

    max_position: float  # in orders: task.max_position / task.lots
    steps: int
    fee_ticks: float  # a taker's whole fee, at the training span's usual price
    has_alpha: bool
    # Quantiles of how far from neutral the alpha was in training, or without one the imbalance at the touch.
    signal_strengths: Sequence[float]
    background: Background = Background()


class Trader(Protocol):
    def choices(self, terms: TradingTerms) -> Mapping[str, Sequence[Any]] | None:
        """The values to try for each setting, the usual one first. None if it cannot trade here."""

    def trade(self, terms: TradingTerms, now: Standing, **settings: Any) -> ArrayLike:
        """An `OrderCode`, for all episodes or for each."""
