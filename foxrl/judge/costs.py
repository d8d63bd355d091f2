"""The cost analysis of parent orders, kept as sums so that seeds and folds can be added."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.judge.result_split import PARTS

_WORST = 0.05
# The shortfalls are kept in bands of rank, dearest first. These are narrow where the worst lie.
_BAND_ENDS = np.array([0, 0.01, 0.02, 0.03, 0.04, _WORST, 0.07, 0.1, 0.14, 0.2, 0.3, 0.5, 1])


class Group(NamedTuple):
    """Of some episodes, each of which counts by its lots."""

    sums: Mapping[str, float]
    bands: Sequence[float]  # the mean shortfall in each

    @classmethod
    def of(cls, shortfalls: NDArray[Any], lots: NDArray[Any], totals: Mapping[str, NDArray[Any]]) -> "Group":
        """`shortfalls` are for a lot, and `totals` for a whole episode."""
        totals = {"lots": lots, "shortfall": lots * shortfalls, "squares": lots * shortfalls**2, **totals}
        return cls({name: float(values.sum()) for name, values in totals.items()}, _bands(shortfalls, lots))

    @classmethod
    def added(cls, groups: Sequence["Group"]) -> "Group":
        weights = np.outer([group.sums["lots"] for group in groups], np.diff(_BAND_ENDS))
        return cls(
            {name: sum(group.sums[name] for group in groups) for name in groups[0].sums},
            _bands(np.ravel([group.bands for group in groups]), weights.ravel()),
        )

    def summary(self) -> dict[str, Any]:
        sums = self.sums

        def ratio(part: str, whole: str = "lots") -> Any:
            return sums[part] / sums[whole] + 0.0 if sums[whole] else None

        return {
            **{name: ratio(name) for name in ("shortfall", *PARTS)},
            "deviation": math.sqrt(max(ratio("squares") - ratio("shortfall") ** 2, 0)),
            "worst_5_percent": float(
                (np.diff(_BAND_ENDS) * self.bands)[_BAND_ENDS[1:] <= _WORST].sum() / _WORST
            ),
            "vwap_slippage": ratio("vwap_slippage", "lots_with_trades"),
            "participation": ratio("filled_lots", "volume"),
            "maker_share": ratio("maker_lots"),
            "unfilled_share": ratio("unfilled_lots"),
            "seconds_to_fill": ratio("seconds_to_fill"),
        }


class CostSheet(NamedTuple):
    """Of the policy, or of one rule."""

    groups: Mapping[str, Mapping[str, Group]]  # by side, size and day
    schedule: Sequence[float]  # the lots that are done at even times, summed over the episodes

    @classmethod
    def added(cls, sheets: Sequence["CostSheet"]) -> "CostSheet":
        alike: dict[str, dict[str, list[Group]]] = {by: {} for by in sheets[0].groups}
        for sheet in sheets:
            for by, named in sheet.groups.items():
                for name, group in named.items():
                    alike[by].setdefault(name, []).append(group)
        return cls(
            {
                by: {name: Group.added(groups) for name, groups in named.items()}
                for by, named in alike.items()
            },
            np.sum([sheet.schedule for sheet in sheets], 0).tolist(),
        )

    def summary(self) -> dict[str, Any]:
        whole = Group.added(list(self.groups["size"].values()))
        return {
            **whole.summary(),
            "schedule": [round(done / whole.sums["lots"], 4) for done in self.schedule],
            **{
                f"by_{by}": {name: group.summary() for name, group in named.items()}
                for by, named in self.groups.items()
            },
        }


def _bands(shortfalls: NDArray[Any], weights: NDArray[Any]) -> list[float]:
    order = np.argsort(-shortfalls)
    shares = weights[order] / weights.sum()
    totals = np.interp(
        _BAND_ENDS, np.append(0, shares.cumsum()), np.append(0, (shares * shortfalls[order]).cumsum())
    )
    means: list[float] = (np.diff(totals) / np.diff(_BAND_ENDS)).round(6).tolist()
    return means
