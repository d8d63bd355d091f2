"""What a learner is paid. The verdict reads only money, whatever the reward."""

from typing import Any, Protocol

from numpy.typing import NDArray


class Reward(Protocol):
    def rewards(self, ledger: NDArray[Any], max_position: int) -> NDArray[Any]:
        """One for each line of the ledger, from that line alone.

        A line is one step. Its fields are `money`, in the task's unit, `position`, `maker_lots`,
        `taker_lots` and `messages`. A parent order's position is what is left, and negative for a purchase.
        """
