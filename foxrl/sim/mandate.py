"""A task, as data. The simulator knows no more of it than this."""

from typing import NamedTuple


class Mandate(NamedTuple):
    order_lots: int  # of an order that has no size of its own
    max_position: int
    close_penalty_ticks: int = 0  # for each lot that the last close cannot fill from the visible book
    opening_lots: int = 0  # a parent order. It opens as a position to close, and is played on both sides.
    reduces_only: bool = False  # every order works the position off, whatever its side
    ends_when_flat: bool = False

    @property
    def lots_a_result(self) -> int:
        """The result of a parent order is for each of its lots."""
        return self.opening_lots or 1

    def times(self, factor: int) -> "Mandate":
        return self._replace(
            order_lots=factor * self.order_lots,
            max_position=factor * self.max_position,
            opening_lots=factor * self.opening_lots,
        )
