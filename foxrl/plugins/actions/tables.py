from foxrl.contracts.commands import Action, Command, OrderCode

_SIZES = (1, 0)  # a command with a side is for a child, and one without for the whole position


class Full:
    """Nine actions: wait, and buy, sell or flatten by market or limit order."""

    provides = frozenset({"limit orders"})
    orders: tuple[int, ...] = tuple(OrderCode)


class Pruned:
    """Four actions: wait, and buy, sell or flatten at market."""

    orders: tuple[int, ...] = (OrderCode.WAIT, OrderCode.BUY, OrderCode.SELL, OrderCode.FLATTEN)


class Desk:
    """For a parent order: a child or all that is left, at prices from behind the touch to the far side."""

    provides = Full.provides
    needs = frozenset({"a parent order"})
    orders: tuple[Action, ...] = (
        Command("keep"),
        Command("cancel"),
        *(Command("market", side) for side in _SIZES),
        *(Command("limit", side, ticks=ticks) for side in _SIZES for ticks in (-1, 0, 1, 2)),
        *(Command("limit", side, spread_percent=percent) for side in _SIZES for percent in (10, 25, 50, 75)),
    )


class Continuous(Full):
    """A size and an urgency, which sim/core/adapter.h turns into an order. Baselines keep the full table."""

    provides = Full.provides | {"continuous actions"}
    needs = frozenset({"a flow map"})


class ContinuousMarket(Pruned):
    """The same, with every order at market whatever its urgency."""

    provides = frozenset({"continuous actions"})
    needs = Continuous.needs
