"""The harder terms under which a run plays some test episodes again."""

from collections.abc import Iterator
from dataclasses import replace

from foxrl.config.durations import duration_text
from foxrl.fills.queues import EXACT
from foxrl.sim.config import SimConfig
from foxrl.sim.fill import Fill

_MORE_FEE_TICKS, _MORE_LATENCY_NS, _TIMES_THE_SIZE = 0.25, 5_000_000, 5
_TIMES_THE_HALF_LIFE = 4


def harder_cases(usual: SimConfig) -> Iterator[tuple[str, SimConfig]]:
    usual = replace(usual, keeps_whole=False)
    costs, impact = usual.costs, usual.costs.impact
    taker = max(2 * costs.taker_fee_ticks, _MORE_FEE_TICKS)
    maker = taker + (costs.maker_fee_ticks - costs.taker_fee_ticks)
    fees = (
        f"fee_ticks={taker:g}" if maker == taker else f"maker_fee_ticks={maker:g} taker_fee_ticks={taker:g}"
    )
    yield fees, replace(usual, costs=costs._replace(maker_fee_ticks=maker, taker_fee_ticks=taker))
    latency_ns = max(2 * costs.latency_ns, _MORE_LATENCY_NS)
    yield f"latency_us={latency_ns / 1000:g}", replace(usual, costs=costs._replace(latency_ns=latency_ns))
    yield f"{_TIMES_THE_SIZE} times the size", replace(usual, mandate=usual.mandate.times(_TIMES_THE_SIZE))
    if usual.shape.has_impact:
        # A short half-life can hurt too: it is dearer to sell what one has just bought.
        half_lives = (
            _TIMES_THE_HALF_LIFE * impact.half_life_ns,
            max(impact.half_life_ns // _TIMES_THE_HALF_LIFE, 1),
        )
        impacts = {"twice the impact": impact._replace(ticks_per_lot=2 * impact.ticks_per_lot)} | {
            f"impact.half_life={duration_text(length_ns)}": impact._replace(half_life_ns=length_ns)
            for length_ns in half_lives
        }
        for case, other in impacts.items():
            yield case, replace(usual, costs=costs._replace(impact=other))
    if usual.shape.has_limit_orders and usual.market.has_queues:
        others: dict[str, Fill] = getattr(usual.fill, "alternatives", dict)()
        if usual.market.has_order_ids and not usual.shape.has_exact_queues:
            others = others | {"exact": EXACT}
        for name, fill in others.items():
            yield f"{name} queue", replace(usual, fill=fill)
