from foxrl.contracts.commands import Action, Command, OrderCode

# A command with a side is for some children, and one without for the whole position.
_SOME: list[dict[str, int]] = [{"side": 1, "times": times} for times in (1, 2, 4)]
_ALL: dict[str, int] = {}
_PRICES = [  # the adapter's DESK_LADDER has the same
    *({"depth": depth, "ticks": 1} for depth in (2, 1)),
    *({"ticks": ticks} for ticks in (0, 1, 2)),
    *({"spread_percent": percent} for percent in (25, 50, 75, 100)),
]


class Full:
    """Nine actions: wait, and buy, sell or flatten by market or limit order."""

    provides = frozenset({"limit orders"})
    orders: tuple[int, ...] = tuple(OrderCode)


class Pruned:
    """Four actions: wait, and buy, sell or flatten at market."""

    orders: tuple[int, ...] = (OrderCode.WAIT, OrderCode.BUY, OrderCode.SELL, OrderCode.FLATTEN)


class Desk:
    """For a parent order: from a child to all that is left, at prices from behind the touch to crossing."""

    provides = Full.provides
    needs = frozenset({"a parent order"})
    orders: tuple[Action, ...] = (
        Command("keep"),
        Command("cancel"),
        *(Command("market", **size) for size in (*_SOME, _ALL)),
        *(Command("limit", **size, ticks=ticks) for size in (_SOME[0], _SOME[-1]) for ticks in (0, 1)),
        *(Command("limit", **_ALL, **price) for price in _PRICES),
    )


class Continuous(Full):
    """A size and an urgency, which sim/core/adapter.h turns into an order. Baselines keep the full table."""

    provides = Full.provides | {"continuous actions"}
    needs = frozenset({"a flow map"})


class ContinuousDesk(Desk):
    """The same, with the prices of `desk`."""

    provides = Continuous.provides
    needs = Continuous.needs | Desk.needs


class ContinuousMarket(Pruned):
    """`continuous`, with every order at market whatever its urgency."""

    provides = frozenset({"continuous actions"})
    needs = Continuous.needs
