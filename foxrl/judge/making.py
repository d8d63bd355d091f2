"""A maker's report, kept as sums so that seeds and folds can be added."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from foxrl.config.schema import BPS
from foxrl.config.sizes import size_of

MARKOUT_SECONDS = (0.1, 1, 10, 60)
ADVERSE = tuple(f"adverse_selection_{seconds}s" for seconds in MARKOUT_SECONDS)
PROFIT_PARTS = ("spread_captured", *ADVERSE, "other_drift", "spread_paid", "impact", "fees", "rebates")


class MakerSheet(NamedTuple):
    """Of the policy, or of one rule."""

    sums: Mapping[str, int | float]
    positions: Sequence[float]  # the lots held, long or short, at even times, summed over the episodes
    largest_position: int

    @classmethod
    def added(cls, sheets: Sequence["MakerSheet"]) -> "MakerSheet":
        return cls(
            {
                name: sum(sheet.sums[name] for sheet in sheets)
                for name in sheets[0].sums
                if all(name in sheet.sums for sheet in sheets)
            },
            np.sum([sheet.positions for sheet in sheets], 0).tolist(),
            max(sheet.largest_position for sheet in sheets),
        )

    def summary(self, lot_size: float = 1) -> dict[str, Any]:
        sums = self.sums

        def share(part: float, whole: str) -> float | None:
            return float(part / sums[whole]) + 0.0 if sums.get(whole) else None

        profit = sum(sums[part] for part in PROFIT_PARTS)
        marked = sums["spread_captured"] + np.cumsum([0, *(sums[part] for part in ADVERSE)])
        return {
            "profit": share(profit, "episodes"),
            "split": {part: share(sums[part], "episodes") for part in PROFIT_PARTS},
            "markout_ticks": {
                f"{seconds}s": share(ticks, "maker_lots")
                for seconds, ticks in zip((0, *MARKOUT_SECONDS), marked, strict=True)
            },
            "maker_lots": share(size_of(sums["maker_lots"], lot_size), "episodes"),
            "mean_position": share(size_of(sums["lots_held"], lot_size), "steps"),
            "largest_position": size_of(self.largest_position, lot_size),
            "position_over_time": [
                size_of(round(lots / sums["episodes"], 4), lot_size) for lots in self.positions
            ],
            "time_on_both_sides": share(sums["ns_on_both_sides"], "ns"),
            "messages_a_fill": share(sums["messages"], "fills"),
            # No policy sees the fee, so the profit is linear in it.
            "break_even_rebate_ticks": share(-profit - sums["maker_fees"], "maker_lots"),
            "break_even_rebate_bps": share(BPS * (-profit - sums["maker_fees"]), "maker_value"),
        }
