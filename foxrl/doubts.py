"""A reason why a result may be flattered. Any doubt withholds the verdict."""

import logging
from dataclasses import dataclass
from typing import Literal

log = logging.getLogger(__name__)

Kind = Literal[
    "too_little_data",
    "not_held_out",
    "look_ahead",
    "participation",
    "stress",
    "no_stress",
    "impact",
    "spread",
    "matching",
    "fitted_fills",
    "trade_sides",
    "degraded_data",
    "incomplete_book",
    "price_jump",
]


@dataclass(frozen=True)
class Doubt:
    kind: Kind
    text: str  # the cause, and how to settle it

    def logged(self) -> "Doubt":
        """So that the user need not wait for the end of training to hear of it."""
        log.warning("%s", self.text, extra={"is_doubt": True})
        return self


def of_matching(name: str, matching: str) -> Doubt:
    return Doubt(
        "matching",
        f"{name} is matched {matching}, but the simulator's queues are first in, first out, so its fills of "
        "limit orders cannot be trusted. Use market orders only: actions=pruned, with a benchmark that "
        "places no limit orders.",
    )
