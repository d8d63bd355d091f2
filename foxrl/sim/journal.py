"""What the exchange did with each order, as core/journal.h records it."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.core.library import DECLARED

ENTRY = DECLARED.struct("Entry")


class Kind(IntEnum):
    MARKET_ORDER = 0
    LIMIT_ORDER = 1
    CLOSING_ORDER = 2
    CANCEL = 3
    MARKET_CANCEL = 4  # of what a market order could not fill
    ACTIVE_FILL = 5
    PASSIVE_FILL = 6
    CLOSING_FILL = 7
    UNFILLED = 8  # lots that a parent's limits kept from the close, at what they would have cost


class Journal(NamedTuple):
    entries: NDArray[Any]
    used: NDArray[np.int64]  # it runs on when the entries are full, to say how many are needed

    @classmethod
    def of(cls, capacity: int) -> "Journal":
        return cls(np.empty(capacity, ENTRY), np.zeros(1, np.int64))

    @property
    def written(self) -> NDArray[Any]:
        return self.entries[: self.used[0]]
