"""What a result on a market is made of, from the blotter's sums."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

MARKOUT_ROWS = (1, 5, 20)
PARTS = ("spread", "fees", "impact", "drift", "forced_close")


def summary(counts: Mapping[str, float], results: float) -> dict[str, Any]:
    """The parts of the result sum to its mean over `results` episodes, or lots of a parent order."""
    sums = Counter(counts)

    def ratio(key: str, whole: str) -> float | None:
        return float(sums[key] / sums[whole]) if sums[whole] else None

    closed = ratio("closing_lots", "parent_lots")
    return {
        "result_split": {part: float(sums[part] / results) + 0.0 for part in PARTS},
        "test_completion_rate": None if closed is None else 1 - closed,
        "test_unfilled_share": ratio("unfilled_lots", "parent_lots"),
        "limit_orders": {
            "orders": int(sums["limit_orders"]),
            "fill_rate": ratio("rested_lots_filled", "limit_lots"),
            "markout_ticks": {str(rows): ratio(f"markout_{rows}", f"lots_{rows}") for rows in MARKOUT_ROWS},
        },
    }
