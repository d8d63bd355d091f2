"""What the exchange did with each order. Only the CPU's simulator keeps it."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.book import Tape, compiled, last_tradable, mid_half_ticks


class Kind(IntEnum):
    MARKET_ORDER = 0
    LIMIT_ORDER = 1
    CLOSING_ORDER = 2
    CANCEL = 3
    MARKET_CANCEL = 4  # of what a market order could not fill
    ACTIVE_FILL = 5
    PASSIVE_FILL = 6
    CLOSING_FILL = 7


ENTRY = np.dtype(
    [
        ("event_ns", "i8"),  # of the last event before it
        ("episode", "i4"),
        ("order", "i4"),  # the step at which it was sent
        ("step", "i4"),  # whose reward it is part of
        ("last_arrived", "i4"),  # the step of the last order to reach the exchange
        ("kind", "i4"),
        ("side", "i4"),
        ("price", "i4"),
        ("lots", "i4"),
        ("position", "i4"),  # afterwards
        ("mid_half_ticks", "i4"),  # just before
    ]
)


class Journal(NamedTuple):
    entries: NDArray[Any]
    used: NDArray[np.int64]  # it runs on when the entries are full, to say how many are needed

    @classmethod
    def of(cls, capacity: int) -> "Journal":
        return cls(np.empty(capacity, ENTRY), np.zeros(1, np.int64))


@compiled
def note(
    journal: Journal, tape: Tape, account: Any, kind: int, side: int, price: int, lots: int, book: int
) -> None:
    if lots == 0:
        return
    if journal.used[0] < len(journal.entries):
        entry = journal.entries[journal.used[0]]
        entry.event_ns, entry.episode = tape.event_ns[account.event], account.episode
        entry.step, entry.last_arrived = account.step - 1, account.arrived - 1
        entry.order = account.working_step if account.working_side else entry.last_arrived
        entry.kind, entry.side, entry.price, entry.lots = kind, side, price, lots
        entry.position = account.position
        entry.mid_half_ticks = mid_half_ticks(tape, last_tradable(tape, book))
    journal.used[0] += 1
