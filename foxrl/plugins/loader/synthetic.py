from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt

from foxrl.config.durations import Interval
from foxrl.contracts.data import Feed
from foxrl.market.quoting_market import QuotingMarket
from foxrl.market.synthetic import SYNTHETIC_MARKETS, TICK_NANO


@dataclass(frozen=True)
class Synthetic:
    """A generated order book with a planted signal, whose best policy is known."""

    market: Literal["clear", "noisy", "nosignal", "quoting"]
    events: Annotated[int, Field(ge=2, le=20_000_000)]
    snapshot_interval: Interval
    seed: NonNegativeInt
    flip_rate: Annotated[float, Field(ge=1e-5, le=0.5)] | None = None
    tilt: Annotated[float, Field(gt=-1, lt=1)] | None = None
    clarity: Annotated[float, Field(ge=-6, le=6)] | None = None  # more would empty a side

    def open(self) -> Feed:
        given = {"flip_rate": self.flip_rate, "tilt": self.tilt, "clarity": self.clarity}
        changes = {name: value for name, value in given.items() if value is not None}
        is_for_quoting, is_known = self.market == "quoting", self.snapshot_interval == 1
        usual: Any = QuotingMarket() if is_for_quoting else SYNTHETIC_MARKETS[self.market]
        law = replace(usual, **changes)
        described = ", ".join(f"{name}={value:g}" for name, value in changes.items())
        return Feed(
            name=f"the market of {described}" if changes else f"the {self.market} market",
            chunks=law.chunks(self.events, self.seed),
            tick_nano=TICK_NANO,
            snapshot_interval=self.snapshot_interval,
            synthetic=True,
            optimum=law.optimum if is_known and not is_for_quoting else None,
            quoting_law=law if is_known and is_for_quoting and abs(law.clarity) >= 0.1 else None,
        )
