"""Why some evidence cannot carry a verdict, whatever it shows."""

from collections.abc import Iterator, Mapping

from foxrl.judge.evidence import Evidence

MOST_PARTICIPATION = 0.25


def participation(counts: Mapping[str, float]) -> float | None:
    """Our lots as a share of the visible volume in the same episodes. Bars show none."""
    filled = counts["lots_traded"] - counts.get("unfilled_lots", 0)
    return filled / counts["visible_volume"] if counts.get("visible_volume") else None


def doubts(evidence: Evidence) -> Iterator[str]:
    blocks, trading = evidence.blocks, evidence.trading
    if trading and (days := trading.days) and days.held < days.needed:
        yield (
            f"The test span holds {days.held} of the {days.needed} days that a verdict needs. Add more days "
            "of data, or lower min_test_days to accept weaker evidence."
        )
    if blocks.count < blocks.needed:
        yield (
            f"The test span holds {blocks.count} of the {blocks.needed} independent blocks that a verdict "
            "needs, where a block is at least one episode long. Add more data, or shorten horizon."
        )
    if not trading:
        return
    counts = trading.counts
    if counts["lots_traded"] > MOST_PARTICIPATION * counts.get("visible_volume", float("inf")):
        share = participation({**counts, "unfilled_lots": 0})
        size = f"are {share:.0%} of the market's visible volume" if share else "meet no visible volume"
        size += ", counting those left unfilled" * bool(counts.get("unfilled_lots"))
        yield (
            f"The policy's lots {size}. Above a participation of {MOST_PARTICIPATION:.0%}, replayed data "
            "cannot show how the market would react. Lower task.lots, or raise horizon."
        )
    if trading.matching and counts["resting_lots"]:
        yield (
            f"This product is matched {trading.matching}, but the simulator's queues are first in, first "
            "out, so its fills of limit orders cannot be trusted. Use market orders only: actions=pruned, "
            "with a benchmark that places no limit orders."
        )
