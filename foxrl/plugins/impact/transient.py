import logging
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from foxrl.config.durations import Duration, duration_ns
from foxrl.config.schema import ImpactTerms
from foxrl.config.sizes import per_unit
from foxrl.fills.impact_fit import usual_and_highest
from foxrl.market.rows import Market

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Transient:
    """Each lot of ours shifts the prices that we meet, and the shift decays."""

    ticks_per_lot: Annotated[float, Field(ge=0, le=1e12)] | None  # for one of the data's own units
    half_life: Duration

    def terms(self, market: Market, rows: range) -> ImpactTerms:
        given = self.ticks_per_lot
        ticks_per_lot = _fitted(market, rows) if given is None else given * market.feed.lot_size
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
    ticks_per_lot, lot_size = usual_and_highest(market, rows)[0], market.feed.lot_size
    log.info(
        "Impact: each %s moves the price by %.3g ticks, as fitted to the order flow and the trades",
        "lot" if lot_size == 1 else "unit of size",
        per_unit(ticks_per_lot, lot_size),
    )
    return ticks_per_lot
