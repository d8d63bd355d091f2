from dataclasses import dataclass
from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import Field


@dataclass(frozen=True)
class Inventory:
    """The money, less a charge for risk. A price move's variance grows with the square of the position."""

    holding: Annotated[float, Field(ge=0, le=1e6)]

    @property
    def _holding(self) -> float:
        return self.holding

    def rewards(self, ledger: NDArray[Any], max_position: int) -> NDArray[Any]:
        rewards: NDArray[Any] = ledger["money"] - self.holding * (ledger["position"] / max_position) ** 2
        return rewards
