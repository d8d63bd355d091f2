"""A real account, as the simulator adopts it."""

import math
from typing import Any, NamedTuple

import numpy as np

from foxrl.deploy.decisions import Account
from foxrl.errors import FoxrlError
from foxrl.market.events import MAX_TICKS
from foxrl.sim.commands import MOST_LEGS, MOST_LOTS

ESTIMATED = -1.0  # a queue
NO_ORDER = 0, 0, 0.0, 0


class RealAccount(NamedTuple):
    """Of sim/core/live.h, but a parent order's position starts from 0."""

    position: int
    lots_in_flight: int
    orders: list[tuple[int, int, float, int]]  # for each of MOST_LEGS: lots, ticks, queue_ahead and joins_ns

    @classmethod
    def of(cls, given: Account, legs: int, bounds: tuple[int, int], tick_size: float) -> "RealAccount":
        working, prices, queues = (_by_leg(part, legs, given) for part in given[2:])
        lots, known = (given.position, given.lots_in_flight, *working), [queue or 0 for queue in queues]
        if (
            not all(map(math.isfinite, (*lots, *prices, *known)))
            or any(n % 1 for n in lots)
            or min(known) < 0
        ):
            raise FoxrlError(f"{given} is not possible. Lots are whole, and the queue is not negative.")
        low, high = bounds
        if not low <= given.position <= high:
            raise FoxrlError(f"This policy knows positions from {low} to {high}, and not {given.position}.")
        ticks = [round(price / tick_size) for price in prices]
        if max(map(abs, lots)) > MOST_LOTS or max(map(abs, ticks)) >= MAX_TICKS:
            raise FoxrlError(f"{given} is beyond the limits of {MOST_LOTS:,} lots and {MAX_TICKS:,} ticks.")
        queues = [ESTIMATED if queue is None else queue for queue in queues]
        orders = [
            *zip(map(int, working), ticks, queues, [0] * legs, strict=True),
            *[NO_ORDER] * (MOST_LEGS - legs),
        ]
        return cls(int(given.position), int(given.lots_in_flight), orders)

    @property
    def is_working(self) -> bool:
        return any(order[0] for order in self.orders)


def _by_leg(part: Any, legs: int, given: Account) -> list[Any]:
    is_one = isinstance(part, int | float | None) or not (isinstance(part, list | tuple) or np.ndim(part))
    if (part and legs > 1) if is_one else len(part) != legs:
        raise FoxrlError(
            f"{given} is not possible. This policy has {legs} legs for orders, so give {legs} of "
            "working_lots, of working_price and of queue_ahead."
        )
    return [part] * legs if is_one else list(part)
