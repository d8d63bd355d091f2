"""One book that is rebuilt from its orders. core/order_book.h has the rules, and this holds the memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.blocks import Block, packed_by
from foxrl.market.core.library import DECLARED, call
from foxrl.market.records import ASK, BID, DEPTH, F_MBP, F_TOB, Records
from foxrl.native.structs import RESIZED

# Besides the vendor's actions. An execution is its T, F and C in one, with the side of the resting order.
EXECUTE, DELETE = b"E", b"D"
# What the records got wrong, as rows of `OrderBook.faults`.
UNKNOWN_ID, TOO_LARGE, REUSED_ID = map(DECLARED.enum("Fault").index, ("UNKNOWN_ID", "TOO_LARGE", "REUSED_ID"))
_ORDER, _LEVEL, _STATE = map(DECLARED.struct, ("RestingOrder", "RankedLevel", "OrderBookState"))


def refuse_levels(records: Records, name: str, done: int = 0) -> None:
    """`done` records came before these."""
    if len(found := np.flatnonzero(records["flags"] & (F_TOB | F_MBP))):
        raise FoxrlError(
            f"{name} has the flag F_TOB or F_MBP at record {done + found[0] + 1:,}, so it holds price "
            "levels, and not orders. Use schema=mbp-10 for this publisher."
        )


class OrderBook:
    SAVED = (("_state", np.ndarray), ("_orders", RESIZED), ("_levels", RESIZED))

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        self._orders: NDArray[Any] = np.zeros(16, _ORDER)
        self._levels: NDArray[Any] = np.zeros((2, 0), _LEVEL)

    @property
    def references(self) -> int:
        """How many records named an order that should be in the book."""
        return int(self._state["references"][0])

    @property
    def faults(self) -> NDArray[np.int64]:
        faults: NDArray[np.int64] = self._state["faults"][0]
        return faults

    @property
    def is_crossed(self) -> bool:
        """An ask's rank is minus its price, and each side's best level comes last."""
        depths = self._state["depths"][0]
        return bool(depths.all() and self._levels["rank"][[BID, ASK], depths - 1].sum() > 0)

    def is_sound(self) -> bool:
        """Whether a restored state keeps the library within its arrays."""
        places, depths = len(self._orders), self._state["depths"][0]
        has_room = (
            places.bit_count() == 1 and np.count_nonzero(self._orders["lots"]) == self._state["orders"][0]
        )
        return bool(
            has_room and len(self._levels) == 2 and 0 <= min(depths) <= max(depths) <= self._levels.shape[1]
        )

    def pack(
        self,
        records: Records,
        times: NDArray[np.int64],
        chosen: NDArray[np.int64],
        clock_ns: int,
        done: int = 0,
    ) -> Block:
        """As `blocks.pack` does. `done` records came before these.

        Records with `levels`, [side, depth, price or lots], bring their book. Their orders then only tell
        who stood where.
        """
        book = self.with_room(int(np.isin(records["action"][chosen].view(np.uint8), list(b"AM")).sum()))
        return packed_by("pack_orders", records, times, chosen, clock_ns, records.itemsize, done, *book)

    def with_room(self, adds: int) -> tuple[Any, ...]:
        """The book as the library takes it, for so many more orders."""
        orders, depth = int(self._state["orders"][0]) + adds, int(self._state["depths"].max()) + adds + DEPTH
        if 2 * orders > len(self._orders):
            held, self._orders = self._orders, np.zeros(1 << (2 * orders).bit_length(), _ORDER)
            call("rehash_orders", held, len(held), self._orders, len(self._orders))
        if depth > self._levels.shape[1]:
            held, self._levels = self._levels, np.zeros((2, 2 * depth), _LEVEL)
            self._levels[:, : held.shape[1]] = held
        return self._state, self._orders, len(self._orders), self._levels, self._levels.shape[1]
