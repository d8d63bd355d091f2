"""Rules that only cross the spread."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.baseline import Orders, Parent, Situation


class _Untuned:
    def choices(self, parent: Parent) -> Mapping[str, Sequence[Any]]:
        return {}


class Cross(_Untuned):
    """All at once. What the visible book cannot fill goes again."""

    def orders(self, parent: Parent, now: Situation) -> Orders:
        return Orders(cross=now.lots_left * ~now.is_in_flight)


class Twap(_Untuned):
    def orders(self, parent: Parent, now: Situation) -> Orders:
        return Orders(cross=twap_lots(parent.lots, parent.steps)[now.step])


class AlmgrenChriss(_Untuned):
    def orders(self, parent: Parent, now: Situation) -> Orders:
        return Orders(cross=almgren_chriss_lots(parent.lots, parent.steps, parent.urgency)[now.step])


class ObizhaevaWang:
    """A replayed book recovers at its own pace, so the decay is tuned around that of the impact model."""

    def choices(self, parent: Parent) -> Mapping[str, Sequence[Any]]:
        return {"share_of_steps": (1, 0.5, 0.2, 0.1, 0.05), "times_the_decay": (1, 0.25, 4, 16, 64)}

    def orders(self, parent: Parent, now: Situation, share_of_steps: float, times_the_decay: float) -> Orders:
        trades, kept = max(round(share_of_steps * parent.steps), 2), parent.impact_kept**times_the_decay
        return Orders(cross=obizhaeva_wang_lots(parent.lots, parent.steps, trades, kept)[now.step])


@lru_cache(maxsize=4)
def twap_lots(lots: int, steps: int) -> NDArray[Any]:
    return np.bincount(steps * np.arange(lots) // lots, minlength=steps)


@lru_cache(maxsize=4)
def almgren_chriss_lots(lots: int, steps: int, urgency: float) -> NDArray[Any]:
    """Almgren and Chriss (2000): the share left at time t of 1 is sinh(urgency (1 - t)) / sinh(urgency)."""
    times = 1 - np.arcsinh((1 - np.arange(lots) / lots) * np.sinh(urgency)) / urgency
    return np.bincount((steps * times).astype(np.int64), minlength=steps)


@lru_cache(maxsize=4)
def obizhaeva_wang_lots(lots: int, steps: int, trades: int, kept_a_step: float) -> NDArray[Any]:
    """Obizhaeva and Wang (2013): a block at each end, and between them what the book recovers."""
    sizes = np.full(trades, 1 - kept_a_step ** ((steps - 1) / (trades - 1)))
    sizes[[0, -1]] = 1
    whole = np.diff(np.rint(lots * sizes.cumsum() / sizes.sum()), prepend=0)
    return np.bincount(np.linspace(0, steps - 1, trades).round().astype(int), whole, steps).astype(np.int64)
