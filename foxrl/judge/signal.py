"""What an alpha foretells by itself, kept as sums by block so that folds and instruments can be added."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.judge.intervals import FloatArray, jackknife

TENTHS = 10


class SignalSheet(NamedTuple):
    """Of the test span. Moments are the sums of 1, x, y, xx, yy and xy, and totals those of 1 and y."""

    unit: str
    horizons: Sequence[int]  # in steps
    delays: Sequence[int]
    clarity: FloatArray  # [horizons]: how far the edge stood above its noise on the training span
    blocks: Sequence[str]  # the first dimension of all that follow
    with_moves: FloatArray  # [horizons, moments]
    with_itself: FloatArray  # [horizons, moments]
    after_tenths: FloatArray  # [horizons, tenths, totals]
    of_tenths: FloatArray  # [the alpha or the cost of a round trip, tenths, totals]
    after_ends: FloatArray  # [horizons, delays, the lowest tenth or the highest, totals]

    @classmethod
    def added(cls, sheets: Sequence["SignalSheet | None"]) -> "SignalSheet | None":
        first, known = sheets[0], [sheet for sheet in sheets if sheet]
        if not first or any(sheet[:3] != first[:3] for sheet in known):
            return None
        blocks, places = np.unique(np.concatenate([sheet.blocks for sheet in known]), return_inverse=True)
        sums = [np.zeros((len(blocks), *part.shape[1:])) for part in first[5:]]
        for total, parts in zip(sums, zip(*(sheet[5:] for sheet in known), strict=True), strict=True):
            np.add.at(total, places, np.concatenate(parts))
        return cls(*first[:3], np.sum([sheet.clarity for sheet in known], 0), blocks.tolist(), *sums)

    def summary(self) -> dict[str, Any]:
        chosen = int(self.clarity.argmax())
        correlations = _estimates(_correlation, self.with_moves)
        by_horizon = zip(
            self.horizons,
            correlations,
            _estimates(_edge, self.after_ends[:, :, 0]),
            _correlation(self.with_itself.sum(0)).tolist(),
            strict=True,
        )
        counts, (alphas, costs) = self.of_tenths.sum(0)[0, :, 0], _mean(self.of_tenths.sum(0)).tolist()
        moves, edges = _estimates(_mean, self.after_tenths[:, chosen]), self.after_ends[:, chosen]
        return {
            "unit": self.unit,
            "horizon": self.horizons[chosen],
            "by_horizon": [
                dict(zip(("steps", "correlation", "edge", "autocorrelation"), row, strict=True))
                for row in by_horizon
            ],
            "tenths": [
                {"tenth": at + 1, "share": counts[at] / counts.sum(), "alpha": alphas[at]}
                | {"move": moves[at], "round_trip": -costs[at]}
                for at in np.flatnonzero(counts).tolist()
            ],
            "by_block": dict(
                zip(self.blocks, _correlation(self.with_moves[:, chosen]).tolist(), strict=True)
            ),
            "by_delay": [
                {"steps": steps, "edge": edge}
                for steps, edge in zip(self.delays, _estimates(_edge, edges), strict=True)
            ],
        }


def _estimates(statistic: Callable[[NDArray[Any]], NDArray[Any]], sums: NDArray[Any]) -> list[dict[str, Any]]:
    return [estimate._asdict() for estimate in jackknife(statistic, sums)]


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> NDArray[Any]:
    ratio: NDArray[Any] = np.divide(above, below, out=np.zeros_like(above), where=below > 0)
    return ratio


def _mean(totals: NDArray[Any]) -> NDArray[Any]:
    return _ratio(totals[..., 1], totals[..., 0])


def _edge(totals: NDArray[Any]) -> NDArray[Any]:
    """Of buying after the highest tenth and selling after the lowest. Their gap leaves out any drift."""
    means: NDArray[Any] = _mean(totals)
    return np.where((totals[..., 0] > 0).all(-1), (means[..., 1] - means[..., 0]) / 2, 0)


def _correlation(moments: NDArray[Any]) -> NDArray[Any]:
    count, x, y, xx, yy, xy = np.moveaxis(moments, -1, 0)
    spreads = [np.maximum(count * squares * (1 - 1e-12) - sums**2, 0) for sums, squares in ((x, xx), (y, yy))]
    return _ratio(count * xy - x * y, np.sqrt(spreads[0] * spreads[1])).clip(-1, 1)
