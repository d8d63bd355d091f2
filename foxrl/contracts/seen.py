"""What every baseline sees of the market. Each array has a value for each episode, and none is from later."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

Inputs = Mapping[str, NDArray[Any]]  # all of the policy's, by name. The market's are not scaled.


class Prices(Protocol):
    """In the ticks of `spread_ticks`. A sale sees them negated, so its bid is minus the ask."""

    @property
    def bid(self) -> NDArray[Any]: ...

    @property
    def ask(self) -> NDArray[Any]: ...

    def last_trades(self, rows: int) -> NDArray[Any]:
        """Their average price less the mid, with a half-life of so many rows: one of `trade_memories`."""

    def forecast(self, steps: int) -> NDArray[Any]:
        """Of the mid's move in one of `forecast_steps`, by a regression on the training span's inputs."""


class Background(NamedTuple):
    """What the training span shows, for a baseline of any task."""

    actions: int = 1  # that the policy has
    usual_spread_ticks: float = 1.0
    trade_memories: tuple[int, ...] = ()  # none on bars
    forecast_steps: tuple[int, ...] = ()
