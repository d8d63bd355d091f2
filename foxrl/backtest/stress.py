"""The harder terms under which a run plays some test episodes again."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from foxrl.config.durations import duration_text
from foxrl.config.schema import Costs, ImpactTerms
from foxrl.fills.impact_fit import USUAL_HALF_LIFE_NS
from foxrl.fills.queues import EXACT
from foxrl.fills.reaction_fit import doubled, usual_reaction
from foxrl.judge.evidence import TIMES_THE_SIZE, StressKind
from foxrl.market.events import SIZE
from foxrl.sim.config import SimConfig
from foxrl.sim.fill import SimulatedFill

_MORE_FEE_TICKS, _MORE_LATENCY_NS = 0.25, 5_000_000
_TIMES_THE_HALF_LIFE, _FOR_EVER_NS = 4, 10**18
_ROWS_SAMPLED = 100_000


def _typed_fees(costs: Costs) -> Iterator[str]:
    fees = {
        "ticks": (costs.maker_fee_ticks, costs.taker_fee_ticks),
        "bps": (costs.maker_fee_bps, costs.taker_fee_bps),
    }
    for unit, (maker, taker) in fees.items():
        if maker != taker:
            yield f"maker_fee_{unit}={maker:g} taker_fee_{unit}={taker:g}"
        elif taker:
            yield f"fee_{unit}={taker:g}"


def harder_cases(
    usual: SimConfig, fits: tuple[float, float] | None
) -> Iterator[tuple[str, StressKind, SimConfig]]:
    """`fits` are the usual and the highest impact that the data shows, in ticks a lot."""
    usual = replace(usual, keeps_whole=False)
    costs, impact, market = usual.costs, usual.costs.impact, usual.market

    def costing(**changes: Any) -> SimConfig:
        return replace(usual, costs=costs._replace(**changes))

    def with_taker_fee(ticks: float, bps: float = costs.taker_fee_bps) -> SimConfig:
        """A maker's rises by as much."""
        return costing(
            maker_fee_ticks=ticks + (costs.maker_fee_ticks - costs.taker_fee_ticks),
            taker_fee_ticks=ticks,
            maker_fee_bps=bps + (costs.maker_fee_bps - costs.taker_fee_bps),
            taker_fee_bps=bps,
        )

    by_value = costs.taker_fee_bps > 0
    ticks = max(2 * costs.taker_fee_ticks, costs.taker_fee_ticks if by_value else _MORE_FEE_TICKS)
    dearer = with_taker_fee(ticks, max(2 * costs.taker_fee_bps, costs.taker_fee_bps))
    yield " ".join(_typed_fees(dearer.costs)), "fees", dearer
    # Fees count in the finest tick, so a few days of a fine one would make all the others cheap.
    if (usual_tick := float(np.median(market.row_tick))) > 1 and not by_value:
        least = max(costs.taker_fee_ticks, _MORE_FEE_TICKS * usual_tick)
        yield "a fee in the usual tick", "tick", with_taker_fee(least)
    latency_ns = max(2 * costs.latency_ns, _MORE_LATENCY_NS)
    yield (
        f"latency_us={latency_ns / 1000:g}{', on average' * bool(costs.jitter_ns)}",
        "latency",
        costing(latency_ns=latency_ns),
    )
    yield (
        f"{TIMES_THE_SIZE} times the size",
        "size",
        replace(usual, mandate=usual.mandate.times(TIMES_THE_SIZE)),
    )
    if usual.shape.has_impact:
        yield (
            "twice the impact",
            "impact",
            costing(impact=impact._replace(ticks_per_lot=2 * impact.ticks_per_lot)),
        )
        # A short half-life can hurt too: it is dearer to sell what one has just bought.
        for length_ns in (
            _TIMES_THE_HALF_LIFE * impact.half_life_ns,
            max(impact.half_life_ns // _TIMES_THE_HALF_LIFE, 1),
        ):
            other = impact._replace(half_life_ns=length_ns)
            yield f"impact.half_life={duration_text(length_ns)}", "impact", costing(impact=other)
    elif fits:
        yield "the fitted impact", "impact", costing(impact=ImpactTerms(fits[0], USUAL_HALF_LIFE_NS))
    if fits:
        lasting = ImpactTerms(max(fits[1], impact.ticks_per_lot), _FOR_EVER_NS)
        yield "the highest impact, without decay", "impact", costing(impact=lasting)
    if usual.shape.has_limit_orders and market.has_queues:
        if costs.reaction:
            yield "twice the reaction", "reaction", costing(reaction=doubled(costs.reaction))
        else:
            lots_at_touch = np.median(market.touch[:: len(market) // _ROWS_SAMPLED + 1, :, SIZE])
            yield "others react", "reaction", costing(reaction=usual_reaction(float(lots_at_touch)))
        others: dict[str, SimulatedFill] = getattr(usual.fill, "alternatives", dict)()
        if market.has_order_ids and not usual.shape.has_exact_queues:
            others = others | {"exact": EXACT}
        for name, fill in others.items():
            yield f"{name} queue", "queue", replace(usual, fill=fill)
    if market.signals.updates:
        late = market.changed(signals=market.signals.delayed(market.row_ns))
        yield "your columns, delayed", "signals", replace(usual, market=late)
