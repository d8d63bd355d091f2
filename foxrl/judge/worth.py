"""A result in ticks, as basis points and as money."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from foxrl.config.schema import BPS
from foxrl.judge.intervals import Estimate

IN_BPS = "basis points"


class Worth(NamedTuple):
    """Sums over the test episodes, of lots times prices in ticks."""

    at_stake: float  # each parent order, or else the largest position allowed, at the episode's first mid
    traded: float  # by the policy, at each fill's price
    tick_value: float | None  # money a tick and lot

    @classmethod
    def added(cls, parts: Sequence["Worth | None"]) -> "Worth | None":
        known = [part for part in parts if part]
        if len(known) < len(parts):
            return None
        at_stake, traded, tick_values = zip(*known, strict=True)
        return cls(sum(at_stake), sum(traded), tick_values[0])

    def bps_a_result(self, episodes: int, lots_a_result: float) -> float:
        """Zero where the price is."""
        return self.at_stake and BPS * episodes * lots_a_result / self.at_stake

    def summary(
        self,
        tables: Mapping[str, Mapping[str, Estimate]],
        episodes: int,
        lots_a_result: float,
        before_fees: float,
    ) -> dict[str, Any]:
        """All players share one factor, so the intervals hold too. `before_fees` is in ticks an episode."""

        def times(factor: float | None) -> dict[str, Any] | None:
            if not factor:
                return None
            return {"factor": factor} | {
                key: {name: estimate.times(factor)._asdict() for name, estimate in table.items()}
                for key, table in tables.items()
            }

        return {
            "in_bps": times(self.bps_a_result(episodes, lots_a_result)),
            "in_money": times(self.tick_value and self.tick_value * lots_a_result),
            "break_even_fee_bps": BPS * episodes * before_fees / self.traded if self.traded else None,
        }
