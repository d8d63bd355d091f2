"""What a task, a fill model and an impact model are given, and what they supply."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray


class Task(Protocol):
    """Inherit `MarketTask` or `EnvironmentTask`, which do the rest."""

    def baselines(self) -> Mapping[str, Callable[[Any], ArrayLike]]:
        """Only of an environment: rules to beat, by name. Each gives actions for a batch of episodes."""


class Fill(Protocol):
    """Where our resting order stands in its queue, on books that do not say whose lots were cancelled."""

    def lots_ahead(self, ahead: float, before: int, after: int) -> float:
        """The size at our price went from `before` to `after` without a trade, and `ahead` were before ours.

        The answer is held between 0 and the lesser of `ahead` and `after`.
        """


class MarketRows(Protocol):
    """Each array has an entry for every row, the held-out ones too."""

    @property
    def row_ns(self) -> NDArray[Any]: ...

    @property
    def mid_ticks(self) -> NDArray[Any]: ...

    @property
    def touch(self) -> NDArray[Any]:
        """[rows, bid or ask, price or size]"""

    def feature(self, name: str) -> NDArray[Any]:
        """One of the policy's inputs, unscaled."""


class Impact(Protocol):
    def terms(self, market: MarketRows, rows: range) -> tuple[float, int]:
        """The ticks by which each lot of ours shifts the price, and the shift's half-life in nanoseconds.

        It may look only at these `rows`, which are the training span.
        """
