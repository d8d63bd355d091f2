import logging
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from foxrl.config.durations import Duration, duration_ns
from foxrl.config.schema import ImpactTerms
from foxrl.fills.impact_fit import fit_ticks_per_lot
from foxrl.market.rows import Market

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Transient:
    """Each lot of ours shifts the prices that we meet, and the shift decays."""

    ticks_per_lot: Annotated[float, Field(ge=0, le=1e6)] | None
    half_life: Duration

    def terms(self, market: Market, rows: range) -> ImpactTerms:
        ticks_per_lot = _fitted(market, rows) if self.ticks_per_lot is None else self.ticks_per_lot
        return ImpactTerms(ticks_per_lot, duration_ns(self.half_life))


class Auto(Transient):
    """A synthetic market has no impact unless one is given, so that its optimum is known."""

    def terms(self, market: Market, rows: range) -> ImpactTerms:
        return (
            ImpactTerms()
            if market.feed.synthetic and self.ticks_per_lot is None
            else super().terms(market, rows)
        )


def _fitted(market: Market, rows: range) -> float:
    ticks_per_lot = fit_ticks_per_lot(market, rows)
    log.info("Impact: each lot moves the price by %.3g ticks, as fitted to the order flow", ticks_per_lot)
    return ticks_per_lot
