"""What a plain rule for `task=quote` is given, and what it supplies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import ArrayLike, NDArray

from foxrl.contracts.seen import Background, Inputs, Prices


class Calibration(NamedTuple):
    """Of the training span. Trades reach a depth d from the mid at the rate `arrivals` x exp(-`decay` d)."""

    volatility: float  # of the mid, in ticks a step
    arrivals: float  # a step, on one side
    decay: float  # a tick


class Maker(NamedTuple):
    """What is known before the first quote."""

    max_position: float  # in quotes: task.max_position / task.lots
    steps: int
    calibration: Calibration | None  # None where nobody traded
    background: Background = Background()


class Standing(NamedTuple):
    """One step of some episodes. It holds nothing from later."""

    step: int
    position: NDArray[Any]  # in quotes, or orders
    spread_ticks: NDArray[Any]
    bid_share: NDArray[Any]  # of the lots at the touch
    inputs: Inputs
    prices: Prices


class Quote(NamedTuple):
    """Of one side, for all episodes or for each. It stays short of the mid, and keeps its place if it can."""

    ticks: ArrayLike = 0  # whole ones, from its own touch towards the mid
    is_on: ArrayLike = True


class Quoter(Protocol):
    def choices(self, maker: Maker) -> Mapping[str, Sequence[Any]] | None:
        """The values to try for each setting, the usual one first. None if it cannot quote here."""

    def quote(self, maker: Maker, now: Standing, side: int, **settings: Any) -> Quote:
        """The bid for +1, and the ask for -1."""
