from typing import Any

from numpy.typing import NDArray


class Pnl:
    """The money itself."""

    _holding = 0.0

    def rewards(self, ledger: NDArray[Any], max_position: int) -> NDArray[Any]:
        money: NDArray[Any] = ledger["money"]
        return money
