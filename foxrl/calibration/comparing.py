"""Sets simulated fills beside real ones."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.calibration.order_log import Fill, LoggedOrder
from foxrl.calibration.stretches import MARKOUT_NS, Stretch
from foxrl.config.sizes import size_of, size_text
from foxrl.market.records import NANO

# For each order, sums over its fills of the lots, and of the lots times each measure.
SUMS = np.dtype([(name, "f8") for name in ("lots", "seconds", "priced_lots", "cost_ticks", "markout_ticks")])
DISTANCES = ("crosses", "inside", "at touch", "1 behind", "deeper")
_AGES_S = np.geomspace(1e-3, 1e3, 25)


class Compared(NamedTuple):
    """For each order."""

    lots: NDArray[Any]
    distance: NDArray[Any]  # its place in DISTANCES
    life_s: NDArray[Any]  # for which it was followed
    sums: Mapping[str, NDArray[Any]]  # of SUMS, by player

    def measures(self, player: str, chosen: NDArray[Any]) -> dict[str, float | None]:
        total = {name: float(self.sums[player][name][chosen].sum()) for name in SUMS.names or ()}

        def each(name: str, lots: str) -> float | None:
            return total[name] / total[lots] if total[lots] else None

        return {
            "fill_rate": total["lots"] / int(self.lots[chosen].sum()),
            "seconds_to_fill": each("seconds", "lots"),
            "cost_ticks": each("cost_ticks", "priced_lots"),
            "markout_ticks": each("markout_ticks", "priced_lots"),
        }

    def table(self, chosen: NDArray[Any], players: Sequence[str]) -> dict[str, Any]:
        return {"orders": int(chosen.sum())} | {player: self.measures(player, chosen) for player in players}

    def agreement(self, player: str, chosen: NDArray[Any]) -> float:
        """The share of the lots that fill in both or in neither."""
        apart = np.abs(self.sums[player]["lots"] - self.sums["real"]["lots"])
        return float(1 - apart[chosen].sum() / self.lots[chosen].sum())

    def timing_errors(self, player: str) -> NDArray[Any]:
        """How far each order's mean wait is from the real one, as a share of the longest wait."""
        own, real = (
            sums["seconds"] - sums["lots"] * self.life_s for sums in (self.sums[player], self.sums["real"])
        )
        return np.abs(own - real) / (self.lots * self.life_s)

    def filled_by_age(self, player: str, chosen: NDArray[Any]) -> dict[str, list[float]]:
        """An order's lots count at their mean time."""
        sums = self.sums[player][chosen]
        are_in = sums["seconds"] <= _AGES_S[:, None] * sums["lots"]
        return {
            "seconds": _AGES_S.tolist(),
            "share": (are_in @ sums["lots"] / self.lots[chosen].sum()).tolist(),
        }

    def by_distance(self) -> dict[str, NDArray[Any]]:
        return {DISTANCES[place]: self.distance == place for place in np.unique(self.distance)}

    def by_size(self, lot_size: float) -> dict[str, NDArray[Any]]:
        """In thirds, as far as the sizes differ."""
        bounds = np.unique([0, *np.quantile(self.lots, [1 / 3, 2 / 3, 1], method="lower")])
        groups = [(low < self.lots) & (self.lots <= high) for low, high in pairwise(bounds)]
        ends = (np.unique([self.lots[group].min(), self.lots[group].max()]).tolist() for group in groups)
        names = (" to ".join(size_text(size_of(lots, lot_size)) for lots in both) for both in ends)
        return dict(zip(names, groups, strict=True))


def sums_of(stretch: Stretch, order: LoggedOrder, fills: Sequence[Fill], mid: float) -> tuple[float, ...]:
    """A line of SUMS. The cost is against the `mid` at its sending, and the mark-out a gain."""
    if not fills:
        return (0,) * len(SUMS.names or ())
    times_ns, lots, prices = map(np.array, zip(*fills, strict=True))
    later = stretch.touch(stretch.at(times_ns + MARKOUT_NS)).mean(1)
    gains = (np.nansum(lots * order.side * ticks) for ticks in (prices - mid, later - prices))
    return lots.sum(), lots @ ((times_ns - order.sent_ns) / NANO), lots @ ~np.isnan(prices), *gains


def distance_of(order: LoggedOrder, touch: NDArray[Any], tick: int) -> int:
    own, far = order.side * touch[:: order.side]
    if order.price is None or order.side * order.price >= far:
        return 0
    behind = own - order.side * order.price
    return 1 if behind < 0 else 2 if behind == 0 else 3 if behind <= tick else 4
