"""The reward that the kernels know. Any other is computed on the host, from the ledger."""

from typing import Any

from numpy.typing import NDArray


class ChargedMoney:
    """The money, less these charges. `reward_of` in core/account.h is the same."""

    holding: float = 0.0  # for a step with the largest position; risk grows with its square
    message: float = 0.0  # for each order and each cancel

    def rewards(self, ledger: NDArray[Any], max_position: int) -> NDArray[Any]:
        rewards: NDArray[Any] = ledger["money"]
        if self.holding:
            rewards = rewards - self.holding * (ledger["position"] / max_position) ** 2
        return rewards - self.message * ledger["messages"] if self.message else rewards
