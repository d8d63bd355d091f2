"""What a plain rule for a parent order is given, and what it supplies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import ArrayLike, NDArray

from foxrl.contracts.seen import Background, Inputs, Prices


class Parent(NamedTuple):
    """What is known before the first order. `choices` gets the largest parent alone."""

    lots: NDArray[Any]  # these three have a value for each episode
    child_lots: NDArray[Any]
    steps: NDArray[Any]
    may_be_cut: bool  # its orders, to a limit or to a policy's sizes, so that a schedule must catch up
    can_rest: bool
    shows_volume: bool  # bars do not
    impact_kept: float  # the share of our own impact that outlasts a step
    urgency: float
    # Start times, steps done and steps in all, to the share of the volume that earlier days had by then.
    usual_volume_share: Callable[[NDArray[Any], int, NDArray[Any]], NDArray[Any]]
    background: Background = Background()


class Situation(NamedTuple):
    """One step of some open episodes. It holds nothing from later, and a sale looks like a purchase.

    A tick is one step of our own prices, and our touch is rounded to those.
    """

    step: int
    start_ns: NDArray[Any]
    lots_left: NDArray[Any]
    lots_resting: NDArray[Any]
    ticks_behind: NDArray[Any]  # of the resting order, from our own touch; below zero inside the spread
    is_in_flight: NDArray[Any]  # an earlier order has not yet arrived
    spread_ticks: NDArray[Any]
    own_share: NDArray[Any]  # of the lots at the touch, on our side
    volume: NDArray[Any]  # that others have traded since the start
    inputs: Inputs
    prices: Prices


class Orders(NamedTuple):
    """Whole numbers, one for all episodes or one for each. Any order replaces the one that rests."""

    cross: ArrayLike = 0  # lots to send at market
    rest: ArrayLike = 0  # or else lots to rest
    ticks: ArrayLike = 0  # from our own touch towards the far side
    depth: ArrayLike = 0  # or from this deeper level of our own side


class Baseline(Protocol):
    """In place of its task's own method, a baseline may have `action(known, now, **settings)`, which gives
    places in the policy's table of actions.

    Its class may name some settings in `takes_arrays`. Each may then come as an array with a value for each
    episode, so that all its choices are tried in one batch.
    """

    def choices(self, parent: Parent) -> Mapping[str, Sequence[Any]] | None:
        """The values to try for each setting, the usual one first. None if it cannot work this parent."""

    def orders(self, parent: Parent, now: Situation, **settings: Any) -> Orders: ...
