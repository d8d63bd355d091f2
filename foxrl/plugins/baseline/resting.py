"""Rules that rest, and leave the remainder to the deadline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foxrl.contracts.baseline import Orders, Parent, Situation

Choices = Mapping[str, Sequence[Any]] | None

PRICES = {
    "ticks": (0, 1, 2, -1),
    "spread_share": (0, 0.1, 0.25, 0.5, 0.75),
    "retreats": (False, True),
    "depth": (0, 1, 2),
    "takes_spread": (0, 1, 2, 5, 10, 20, 50),
    "takes_above": (1, 0.95, 0.9, 0.8, 0.7),
    "yields_below": (0, 0.05, 0.1, 0.2, 0.3, 0.5),
}


def pegged(
    now: Situation,
    lots: Any,
    ticks: Any = 0,
    spread_share: Any = 0,
    retreats: Any = False,
    depth: Any = 0,
    takes_spread: Any = 0,
    takes_above: Any = 1,
    yields_below: Any = 0,
) -> Orders:
    """That far ahead of a level of our side, but short of the far touch. It moves back only if it `retreats`.

    It goes to the far touch while the spread is narrow or our side's share of the touch is high, and a level
    deeper while that share is low.
    """
    far = np.ceil(now.spread_ticks)
    takes = (far <= takes_spread) | (now.own_share > takes_above)
    depths = (depth + (now.own_share < yields_below)) * ~takes
    ahead = np.minimum(ticks + np.floor(spread_share * now.spread_ticks), far + depths - 1)
    ahead = np.where(takes, far, ahead)
    short = now.ticks_behind + ahead
    is_misplaced = (short > 0) | (retreats & (short < 0))
    # A deeper level's price is not shown. An order that repeats its price keeps its place.
    sends = np.where(now.lots_resting > 0, is_misplaced | (depths > 0), ~now.is_in_flight)
    return Orders(rest=lots * sends, ticks=ahead.astype(np.int64), depth=depths)


class Join:
    """Rests each child at the touch, and leaves it there."""

    def choices(self, parent: Parent) -> Choices:
        return {} if parent.can_rest else None

    def orders(self, parent: Parent, now: Situation) -> Orders:
        return Orders(rest=parent.child_lots * ((now.lots_resting == 0) & ~now.is_in_flight))


class Follow(Join):
    """Joins again whenever the touch moves away."""

    def orders(self, parent: Parent, now: Situation) -> Orders:
        return pegged(now, parent.child_lots)


class FollowAll:
    def choices(self, parent: Parent) -> Choices:
        return {} if parent.can_rest and (parent.child_lots < parent.lots).any() else None

    def orders(self, parent: Parent, now: Situation) -> Orders:
        return pegged(now, now.lots_left)


class Peg:
    """Shows a share of the parent. Towards the deadline its price climbs by a share of the spread."""

    takes_arrays = (*PRICES, "climb", "shown")

    def choices(self, parent: Parent) -> Choices:
        own = {"climb": (0, 0.25, 0.5, 1), "shown": (1, 0.5, 0.25, 0.1)}
        return PRICES | own if parent.can_rest else None

    def orders(
        self, parent: Parent, now: Situation, climb: Any, shown: Any, spread_share: Any, **price: Any
    ) -> Orders:
        share = spread_share + climb * ((now.step + 1) / parent.steps) ** 2
        return pegged(now, np.ceil(shown * parent.lots).astype(np.int64), spread_share=share, **price)
