"""Rules that quote by the touch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foxrl.contracts.quoter import Maker, Quote, Standing

Choices = Mapping[str, Sequence[Any]]

_TICKS = {"ticks": (0, 1, -1)}
_BANDS = {"band": (1, 0.75, 0.5, 0.25, 0.1)}  # shares of the position limit


class JoinBoth:
    def choices(self, maker: Maker) -> Choices:
        return {}

    def quote(self, maker: Maker, now: Standing, side: int) -> Quote:
        return Quote()


class Band:
    """Stops adding to a position that has reached its band."""

    takes_arrays = ("band", "ticks")

    def choices(self, maker: Maker) -> Choices:
        return _BANDS | _TICKS

    def quote(self, maker: Maker, now: Standing, side: int, band: float, ticks: int) -> Quote:
        return Quote(ticks, side * now.position < band * maker.max_position)


class Skew:
    """Moves both quotes against the position: at the limit, by so many spreads."""

    takes_arrays = ("spreads", "ticks")

    def choices(self, maker: Maker) -> Choices:
        return {"spreads": (1, 0.25, 0.5, 2, 4)} | _TICKS

    def quote(self, maker: Maker, now: Standing, side: int, spreads: float, ticks: int) -> Quote:
        shift = spreads * now.spread_ticks * now.position / maker.max_position
        return Quote(ticks - side * np.rint(shift).astype(np.int64))


class DropThreatened:
    """Withdraws the side that holds too little of the touch, since the price is about to go through it."""

    takes_arrays = ("least_share", "band", "ticks")

    def choices(self, maker: Maker) -> Choices:
        return {"least_share": (0.4, 0.1, 0.2, 0.3, 0.45, 0.55, 0.6, 0.7, 0.8, 0.9)} | _BANDS | _TICKS

    def quote(self, maker: Maker, now: Standing, side: int, least_share: float, **band: Any) -> Quote:
        ticks, is_on = Band().quote(maker, now, side, **band)
        return Quote(ticks, is_on & (0.5 + side * (now.bid_share - 0.5) >= least_share))
