"""Sets an alpha beside the mid's later moves. Its tenths and its horizon are found on the training span."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.episodes import HeldOut
from foxrl.config.schema import BPS
from foxrl.judge.signal import TENTHS, SignalSheet
from foxrl.judge.worth import IN_BPS
from foxrl.market.rows import Market
from foxrl.market.splits import evenly_spaced, span_of

_MOST_ROWS = 200_000
_STEPS = tuple(times * 10**power for power in range(6) for times in (1, 2, 5))
_MOST_DELAYS, _STANDARD_ERRORS = 6, 2


class _Rows(NamedTuple):
    """Some of a span."""

    market: Market
    rows: NDArray[Any]
    stop: int

    @classmethod
    def of(cls, market: Market, span: range) -> "_Rows":
        return cls(market, evenly_spaced(span_of(market, span, 1).starts, _MOST_ROWS), span.stop)

    def later(self, steps: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """With whether each lies within the span, and before any break."""
        later, segments = np.minimum(self.rows + steps, self.stop - 1), self.market.row_segment
        return later, (later == self.rows + steps) & (segments[later] == segments[self.rows])

    def moves(self, steps: int, delay: int = 0) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        (first, _), (last, is_known) = self.later(delay), self.later(delay + steps)
        return self.market.mid_ticks[last] - self.market.mid_ticks[first], is_known


def signal_sheet(held_out: HeldOut, training: range) -> SignalSheet | None:
    sim_config, market = held_out.sim_config, held_out.sim_config.market
    if (alpha := market.signals.alpha_logit) is None:
        return None
    train, test = _Rows.of(market, training), _Rows.of(market, held_out.span.rows)
    horizons = [*(steps for steps in _STEPS if steps < sim_config.horizon), sim_config.horizon]
    delays, known = [0, *horizons[:_MOST_DELAYS]], np.sort(alpha[train.rows])
    price = float(np.abs(market.mid_ticks[test.rows]).mean())
    unit, scale = ("ticks", 1.0) if market.feed.synthetic else (IN_BPS, BPS / max(price, 1))

    def tenths_of(rows: NDArray[Any]) -> NDArray[Any]:
        """Equal values share theirs."""
        ranks = sum(np.searchsorted(known, alpha[rows], side) for side in ("left", "right"))
        return np.minimum(TENTHS * ranks // (2 * len(known)), TENTHS - 1)

    taught, tenths = tenths_of(train.rows), tenths_of(test.rows)
    lowest, highest = taught.min(), taught.max()
    blocks, count = held_out.blocks.of_rows(test.rows), held_out.blocks.count
    standard = (alpha.astype(float) - known.mean(dtype=float)) / (known.std(dtype=float) or 1)

    def moments(others: NDArray[Any], is_known: NDArray[np.bool_]) -> NDArray[Any]:
        x, y = standard[test.rows], others
        return np.stack(
            [np.bincount(blocks, is_known * term, count) for term in (1, x, y, x * x, y * y, x * y)], -1
        )

    def totals(values: NDArray[Any], is_known: Any, groups: NDArray[Any], size: int) -> NDArray[Any]:
        sums = [
            np.bincount(blocks * size + groups, is_known * term, count * size)
            for term in (np.ones(len(values)), values)
        ]
        return np.stack(sums, -1).reshape(count, size, 2)

    def after_ends(steps: int, delay: int) -> NDArray[Any]:
        moves, is_known = test.moves(steps, delay)
        return totals(
            scale * moves, is_known & ((tenths <= lowest) | (tenths >= highest)), tenths >= highest, 2
        )

    moves = [(scale * own, is_known) for own, is_known in map(test.moves, horizons)]
    fees = sim_config.costs.fees_at(market.mid_ticks[test.rows])[1]
    round_trips = scale * (market.feature("spread_ticks", test.rows) + 2 * fees)
    return SignalSheet(
        unit,
        horizons,
        delays,
        scale * np.array([_clarity(train, taught, steps) for steps in horizons]),
        list(held_out.blocks.names),
        np.stack([moments(*own) for own in moves], 1),
        np.stack([moments(standard[later], is_known) for later, is_known in map(test.later, horizons)], 1),
        np.stack([totals(*own, tenths, TENTHS) for own in moves], 1),
        np.stack([totals(values, True, tenths, TENTHS) for values in (alpha[test.rows], round_trips)], 1),
        np.array([[after_ends(steps, delay) for delay in delays] for steps in horizons]).transpose(
            2, 0, 1, 3, 4
        ),
    )


def _clarity(train: _Rows, tenths: NDArray[Any], steps: int) -> float:
    """The edge less its noise. A longer wait adds to both, and the moves of nearby rows overlap."""
    moves, is_known = train.moves(steps)
    ends = [is_known & (tenths == end) for end in (tenths.min(), tenths.max())]
    if not all(end.any() for end in ends):
        return -1e9
    apart = len(np.unique(train.rows[ends[0] | ends[1]] // steps))
    edge = abs(moves[ends[1]].mean() - moves[ends[0]].mean()) / 2
    return float(edge - _STANDARD_ERRORS * moves[is_known].std() / np.sqrt(apart))
