from itertools import product
from typing import Any

from foxrl.contracts.commands import Action, Command, OrderCode

_PRICES: list[dict[str, Any]] = [  # the adapter's DESK_LADDER has the same
    *({"depth": depth, "ticks": 1} for depth in (2, 1)),
    *({"ticks": ticks} for ticks in (0, 1, 2)),
    *({"spread_percent": percent} for percent in (25, 50, 75, 100)),
]


def _quotes(side: int) -> list[Command]:
    at_touch = Command("limit", side, short_of_mid=True)
    return [Command("cancel"), at_touch._replace(depth=1), at_touch, at_touch._replace(ticks=1)]


class Full:
    """Nine actions: wait, and buy, sell or flatten by market or limit order."""

    provides = frozenset({"limit orders"})
    orders: tuple[int, ...] = tuple(OrderCode)


class Pruned:
    """Four actions: wait, and buy, sell or flatten at market."""

    orders: tuple[int, ...] = (OrderCode.WAIT, OrderCode.BUY, OrderCode.SELL, OrderCode.FLATTEN)


class Desk:
    """For a parent order: from half a child to all that is left, from behind the touch to crossing."""

    provides = Full.provides
    needs = frozenset({"a parent order"})
    orders: tuple[Action, ...] = (
        Command("keep"),
        Command("cancel"),
        # A command with a side is for some children, and one without for all that is left.
        *(Command("market", 1, times=times) for times in (0.5, 1, 1.5, 3)),
        Command("market"),
        *(Command("limit", 1, ticks=ticks, times=times) for times in (1, 3) for ticks in (0, 1)),
        *(Command("limit", **price) for price in _PRICES),
    )


class Quotes:
    """A bid and an ask, each off, behind the touch, at it or a tick inside; or close the position."""

    provides = Full.provides | {"two quotes"}
    needs = frozenset({"quoting"})
    orders: tuple[Action, ...] = (*product(_quotes(1), _quotes(-1)), (Command("market"), Command("cancel")))


class Continuous(Full):
    """A size and an urgency, which sim/core/adapter.h turns into an order. Baselines keep the full table."""

    provides = Full.provides | {"continuous actions"}
    needs = frozenset({"a flow map"})


class ContinuousDesk(Desk):
    """The same, with the prices of `desk`."""

    provides = Continuous.provides
    needs = Continuous.needs | Desk.needs


class ContinuousQuotes(Quotes):
    """The depths of a bid and an ask, which sim/core/quote_adapter.h turns into orders."""

    provides = Continuous.provides | Quotes.provides
    needs = Continuous.needs | Quotes.needs


class ContinuousMarket(Pruned):
    """`continuous`, with every order at market whatever its urgency."""

    provides = frozenset({"continuous actions"})
    needs = Continuous.needs
