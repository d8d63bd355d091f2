"""A task, as data. The simulator knows no more of it than this."""

import math
from typing import NamedTuple


class Mandate(NamedTuple):
    order_lots: int  # of an order that has no size of its own; a smaller parent's are smaller in proportion
    max_position: int
    close_penalty_ticks: int = 0  # for each lot that the last close cannot fill from the visible book
    opening_lots: int = 0  # the largest parent order. It opens as a position to close.
    reduces_only: bool = False  # every order works the position off, whatever its side
    ends_when_flat: bool = False
    # The rest are of parent orders.
    side: int = 0  # 0: each start is played on both
    min_lots: int = 0  # 0: all are of one size
    min_steps: int = 0  # 0: all have the whole horizon
    price_step: int = 1  # ticks between the prices at which we may rest
    limit_ticks: float = math.inf  # from the mid at the start to the worst price allowed
    max_participation: float = 1.0
    min_order: int = 1  # of any task: no order is smaller, unless it closes the position

    @property
    def lots_a_result(self) -> float:
        """The result of parent orders is for each lot of a mean one, so a larger one counts for more."""
        return (self.opening_lots + (self.min_lots or self.opening_lots)) / 2 or 1

    @property
    def sizes(self) -> dict[str, int]:
        """By the names of the task's settings."""
        sizes = {"lots": self.order_lots, "max_position": self.max_position}
        if lots := self.opening_lots:
            sizes = {"lots": lots, "min_lots": self.min_lots or lots, "child_lots": self.order_lots}
        return sizes | {"min_order": self.min_order}

    @property
    def orders_held(self) -> float:
        """In the largest position."""
        return self.max_position / self.order_lots

    @property
    def has_limits(self) -> bool:
        """Whether an order may get another size than it asks for."""
        return self.limit_ticks < math.inf or self.max_participation < 1 or self.min_order > 1

    def times(self, factor: int) -> "Mandate":
        sizes = ("order_lots", "max_position", "opening_lots", "min_lots")
        return self._replace(**{name: factor * getattr(self, name) for name in sizes})
