from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from foxrl.config.durations import Interval
from foxrl.contracts.data import Feed
from foxrl.market.synthetic import SYNTHETIC_MARKETS, TICK_NANO


@dataclass(frozen=True)
class Synthetic:
    """A generated order book with a planted signal, whose best policy is known."""

    market: Literal["clear", "noisy", "nosignal"]
    events: Annotated[int, Field(ge=2, le=20_000_000)]
    snapshot_interval: Interval
    seed: NonNegativeInt

    def open(self) -> Feed:
        law = SYNTHETIC_MARKETS[self.market]
        return Feed(
            name=f"the {self.market} market",
            chunks=law.chunks(self.events, self.seed),
            tick_nano=TICK_NANO,
            snapshot_interval=self.snapshot_interval,
            synthetic=True,
            optimum=law.optimum if self.snapshot_interval == 1 else None,
        )
