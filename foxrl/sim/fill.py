"""What the simulator asks of a fill. fills/queues.py makes one of a plugin's `lots_ahead`."""

from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.rows import Market


class SimulatedFill(Protocol):
    """It may add `on(market)`, which gives the fill for that data,
    `alternatives()`, which names queue models for the stress table, and
    `prepare(sim_config, splits)`, which comes before any episode and returns files for the run's folder.
    `doubts(sim_config, splits)` then says why its fills may flatter.
    For a queue model of its own it adds `on_depth`, a ctypes twin of `Queue::on_depth` of sim/core/queue.h.
    """

    @property
    def queue_setting(self) -> int: ...


def is_exact(fill: SimulatedFill) -> bool:
    """Whether its queues move by the orders that really left them."""
    return getattr(fill, "is_exact", False)


def require_order_ids(fill: SimulatedFill, market: Market) -> None:
    if is_exact(fill) and not market.has_order_ids:
        raise FoxrlError(
            f"fill.model=exact needs order ids, and {market.feed.name} has none. Use loader=mbo or "
            "loader=lobster, or fill.model=pessimistic."
        )


@runtime_checkable
class DrawnFill(SimulatedFill, Protocol):
    """Fills at our own price are drawn. On books, a draw only lets through what the queue would fill."""

    @property
    def drawn_lots(self) -> int: ...

    def fill_ages(self, market: Market, rows: NDArray[Any]) -> NDArray[Any]:
        """These rows of `foxrl.sim.market_data.MarketData.fill_ages`."""
