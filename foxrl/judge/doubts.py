"""Why some evidence cannot carry a verdict, whatever it shows, and why a lead is too frail for a pass."""

from collections.abc import Iterator, Mapping

from foxrl.doubts import Doubt
from foxrl.judge.evidence import Evidence, Trading

MOST_PARTICIPATION = 0.25
# The kinds of stress that stand for what a replay leaves unsure, each with the way to settle it.
BINDING = {
    "latency": "Train and test with the latency_us of that case.",
    "impact": "Train and test with that impact, or lower task.lots.",
    "queue": "Train and test with that fill.model, or on order-by-order data.",
    "reaction": "Lower task.lots, or train on order-by-order data, to which the reaction is fitted.",
    "tick": "Set fee_bps, or fee_ticks in the finest tick, to your own fee, or choose days with one tick.",
}


def participation(counts: Mapping[str, float]) -> float | None:
    """Our lots as a share of the visible volume in the same episodes. Bars show none."""
    filled = counts["lots_traded"] - counts.get("unfilled_lots", 0)
    return filled / counts["visible_volume"] if counts.get("visible_volume") else None


def is_beyond_replay(counts: Mapping[str, float], times_the_size: int = 1) -> bool:
    return times_the_size * counts["lots_traded"] > MOST_PARTICIPATION * counts.get(
        "visible_volume", float("inf")
    )


def is_relevant(doubt: Doubt, evidence: Evidence) -> bool:
    """Some matter only to orders that rest."""
    rests = evidence.trading and evidence.trading.counts["resting_lots"]
    return bool(rests) or doubt.kind not in ("matching", "fitted_fills")


def doubts_of(evidence: Evidence) -> Iterator[Doubt]:
    blocks, trading = evidence.blocks, evidence.trading
    yield from (doubt for doubt in evidence.doubts if is_relevant(doubt, evidence))
    if trading and (days := trading.days) and days.held < days.needed:
        yield Doubt(
            "too_little_data",
            f"The test span holds {days.held} of the {days.needed} days that a verdict needs. Add more days "
            "of data, or lower min_test_days to accept weaker evidence.",
        )
    if blocks.count < blocks.needed:
        yield Doubt(
            "too_little_data",
            f"The test span holds {blocks.count} of the {blocks.needed} independent blocks that a verdict "
            "needs, where a block is at least one episode long. Add more data, or shorten horizon.",
        )
    if not trading:
        return
    if is_beyond_replay(counts := trading.counts):
        share = participation({**counts, "unfilled_lots": 0})
        size = f"are {share:.0%} of the market's visible volume" if share else "meet no visible volume"
        size += ", counting those left unfilled" * bool(counts.get("unfilled_lots"))
        yield Doubt(
            "participation",
            f"The policy's lots {size}. Above a participation of {MOST_PARTICIPATION:.0%}, replayed data "
            "cannot show how the market would react. Lower task.lots, or raise horizon.",
        )
    if trading.days and not trading.stress:
        yield Doubt(
            "no_stress",
            "On real data a pass must survive the stress cases, and none was played. Use foxrl evaluate with "
            "stress_episodes=null.",
        )


def frailties_of(trading: Trading) -> Iterator[Doubt]:
    """Of a lead that would otherwise pass."""
    for kind, way_out in BINDING.items():
        if cases := [case for case, row in trading.stress.items() if row.kind == kind and row.lead <= 0]:
            yield Doubt("stress", f"The lead is gone under the stress of {' and of '.join(cases)}. {way_out}")
    if trading.within_participation and trading.within_participation.lead <= 0:
        yield Doubt(
            "participation",
            f"All of the lead comes from parent orders that are over {MOST_PARTICIPATION:.0%} of the visible "
            "volume in their own time, where replayed data cannot show how the market would react. Lower "
            "task.lots, or raise horizon.",
        )
