from foxrl.contracts.commands import OrderCode


class Full:
    """Nine actions: wait, and buy, sell or flatten by market or limit order."""

    provides = frozenset({"limit orders"})
    orders: tuple[int, ...] = tuple(OrderCode)


class Pruned:
    """Four actions: wait, and buy, sell or flatten at market."""

    orders: tuple[int, ...] = (OrderCode.WAIT, OrderCode.BUY, OrderCode.SELL, OrderCode.FLATTEN)


class Continuous(Full):
    """A size and an urgency, which sim/core/adapter.h turns into an order. Baselines keep the full table."""

    provides = Full.provides | {"continuous actions"}
    needs = frozenset({"a flow map"})


class ContinuousMarket(Pruned):
    """The same, with every order at market whatever its urgency."""

    provides = frozenset({"continuous actions"})
    needs = Continuous.needs
