"""Rules that rest along a schedule, and cross when they fall too far behind it."""

from typing import Any

import numpy as np

from foxrl.contracts.baseline import Orders, Parent, Situation
from foxrl.plugins.baseline.resting import PRICES, Choices, pegged

# Shares of the parent: how far it may fall behind the schedule, and run ahead of it.
_SLACK = {"band": (0.25, 0.5, 0.1, 0.02), "lead": (0.25, 0.5, 0.1, 0.02)}


def _paced(parent: Parent, now: Situation, share_due: Any, band: Any, lead: Any, **price: Any) -> Orders:
    done = parent.lots - now.lots_left
    behind = np.floor(parent.lots * (np.minimum(share_due, 1) - band)).astype(np.int64) - done
    allowed = np.ceil(parent.lots * (share_due + lead)).astype(np.int64) - done
    return pegged(now, allowed.clip(0, now.lots_left), **price)._replace(
        cross=behind.clip(0) * ~now.is_in_flight
    )


class PassiveTwap:
    takes_arrays = (*PRICES, *_SLACK)

    def choices(self, parent: Parent) -> Choices:
        return PRICES | _SLACK if parent.can_rest else None

    def orders(self, parent: Parent, now: Situation, **settings: Any) -> Orders:
        return _paced(parent, now, (now.step + 1) / parent.steps, **settings)


class Vwap(PassiveTwap):
    takes_arrays = PassiveTwap.takes_arrays

    def orders(self, parent: Parent, now: Situation, **settings: Any) -> Orders:
        return _paced(
            parent, now, parent.usual_volume_share(now.start_ns, now.step + 1, parent.steps), **settings
        )


class Pov:
    """Its lots are the share `rate` of all that trade, its own among them."""

    takes_arrays = ("rate", *PRICES, *_SLACK)

    def choices(self, parent: Parent) -> Choices:
        rates = {"rate": (0.1, 0.02, 0.05, 0.2)}
        return rates | PRICES | _SLACK if parent.can_rest and parent.shows_volume else None

    def orders(self, parent: Parent, now: Situation, rate: Any, **settings: Any) -> Orders:
        return _paced(parent, now, rate / (1 - rate) * now.volume / parent.lots, **settings)
