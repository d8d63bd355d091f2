"""Rules that only cross the spread."""

from collections.abc import Callable, Mapping, Sequence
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
        return _on_schedule(parent, now, lambda done: -(-parent.lots * done // parent.steps))


class AlmgrenChriss(_Untuned):
    """Almgren and Chriss (2000): the share left at time t of 1 is sinh(urgency (1 - t)) / sinh(urgency)."""

    def orders(self, parent: Parent, now: Situation) -> Orders:
        def lots_due(done: NDArray[Any]) -> NDArray[Any]:
            left = np.sinh(parent.urgency * (1 - done / parent.steps)) / np.sinh(parent.urgency)
            return np.ceil(parent.lots * (1 - left))

        return _on_schedule(parent, now, lots_due)


class ObizhaevaWang:
    """Obizhaeva and Wang (2013): a block at each end, and between them what the book recovers.

    A replayed book recovers at its own pace, so the decay is tuned around that of the impact model.
    """

    takes_arrays = ("share_of_steps", "times_the_decay")

    def choices(self, parent: Parent) -> Mapping[str, Sequence[Any]]:
        return {"share_of_steps": (1, 0.5, 0.2, 0.1, 0.05), "times_the_decay": (1, 0.25, 4, 16, 64)}

    def orders(self, parent: Parent, now: Situation, share_of_steps: float, times_the_decay: float) -> Orders:
        gaps = np.maximum(np.rint(share_of_steps * parent.steps) - 1, 1)
        steps_a_gap = np.maximum(parent.steps - 1, 1) / gaps
        recovered = 1 - parent.impact_kept ** (times_the_decay * steps_a_gap)  # as a share of a block

        def lots_due(done: NDArray[Any]) -> NDArray[Any]:
            gaps_done = (
                np.ceil((done - 0.5) / steps_a_gap) - 1
            )  # a trade goes at the step nearest to its time
            share = (1 + gaps_done * recovered) / (2 + (gaps - 1) * recovered)
            return np.rint(parent.lots * np.select([done == 0, done == parent.steps], [0, 1], share))

        return _on_schedule(parent, now, lots_due)


def _on_schedule(parent: Parent, now: Situation, lots_due: Callable[[NDArray[Any]], NDArray[Any]]) -> Orders:
    """`lots_due` is for a count of steps. What was cut from an order goes again."""
    before, after = (
        lots_due(np.minimum(done, parent.steps)).astype(np.int64) for done in (now.step, now.step + 1)
    )
    catches_up = parent.may_be_cut & ~now.is_in_flight
    return Orders(cross=after - np.where(catches_up, parent.lots - now.lots_left, before))
