"""What an action can send to the exchange."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Literal, NamedTuple


class Command(NamedTuple):
    """For one leg, which holds at most one working order. docs/extend.md says what each does."""

    kind: Literal["keep", "cancel", "market", "limit"]
    side: int = 0  # +1 buys, -1 sells, 0: whichever lowers the position
    lots: int = 0  # 0: the task's own size, or without a side the whole position
    # A limit order's price is that of this level of our own side, moved towards the far side by these two.
    depth: int = 0
    spread_percent: int = 0
    ticks: int = 0
    times: float = 1  # the task's own size so many times, in halves, rounded up
    short_of_mid: bool = False  # holds a limit order's price on its own side of the mid


class OrderCode(IntEnum):
    """The public numbers of the usual actions."""

    WAIT = 0
    BUY = 1
    BUY_AT_BEST = 2
    BUY_AT_SECOND = 3
    SELL = 4
    SELL_AT_BEST = 5
    SELL_AT_SECOND = 6
    FLATTEN = 7
    FLATTEN_AT_BEST = 8


NUMBERED = (
    Command("keep"),
    Command("market", 1),
    Command("limit", 1),
    Command("limit", 1, depth=1),
    Command("market", -1),
    Command("limit", -1),
    Command("limit", -1, depth=1),
    Command("market"),
    Command("limit"),
    Command("cancel"),
)

# A place in NUMBERED, a command for the first leg, or a command for each leg.
Action = int | Command | Sequence[Command]
