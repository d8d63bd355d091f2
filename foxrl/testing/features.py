"""The contract of a feature."""

import numpy as np

from foxrl.contracts.features import Rows
from foxrl.deploy.saving import restore, saved
from foxrl.market.features.chunks import part_of
from foxrl.market.features.running import RunningFeature
from foxrl.market.records import ASK, BID, DEPTH, NANO
from foxrl.market.sampling import FEATURES
from foxrl.market.scaler import NEUTRAL
from foxrl.testing.parts import Build, require

_ROWS, _BREAK = 1000, 600
_MIDDLE_TICKS, _FIRST_NS = 20_000, 1_700_000_000 * NANO


def check_feature(build: Build) -> None:
    """On books with a spread of about 1 tick, and of about 40."""
    feature = RunningFeature(type(build()).__name__, build)
    for spread in (1, 40):
        _check_on(feature, _random_rows(spread))


def _check_on(feature: RunningFeature, rows: Rows) -> None:
    feature.check_causal(rows)
    _check_saving(feature, rows)
    values, mirrored, after_break = (
        feature.afresh().compute(some) for some in (rows, _mirrored(rows), part_of(rows, slice(_BREAK, None)))
    )
    for name, column, of_seller, afresh in zip(
        feature.names, values.T, mirrored.T, after_break.T, strict=True
    ):
        rounding, is_signed = 1e-4 * np.abs(column).max(), name in feature.signed
        require(
            np.allclose(column[_BREAK:], afresh, 0, rounding), f"{name} should forget the rows before a break"
        )
        expected = 2 * NEUTRAL.get(name.partition(".")[2], 0) - column if is_signed else column
        require(
            np.allclose(of_seller, expected, 0, rounding),
            f"If buyers and sellers swap, {name} should {'change sign' if is_signed else 'stay as it is'}, "
            f"since `signed` {'has' if is_signed else 'lacks'} it",
        )


def _check_saving(feature: RunningFeature, rows: Rows) -> None:
    unbroken, later = feature.afresh(), part_of(rows, slice(100, 200))
    unbroken.compute(part_of(rows, slice(100)))
    restore(resumed := feature.afresh(), saved(unbroken))
    require(
        np.array_equal(unbroken.compute(later), resumed.compute(later)),
        "Its attributes should hold all that it remembers, so that a live policy can be saved",
    )


def _random_rows(spread: int) -> Rows:
    random = np.random.default_rng(spread)
    bids = _MIDDLE_TICKS + random.integers(-spread, spread + 1, _ROWS).cumsum()
    spreads = spread + random.binomial(spread, 0.1, _ROWS)
    gaps = random.integers(1, spread + 1, (_ROWS, 2, DEPTH)).cumsum(2)
    prices = np.column_stack([bids, bids + spreads])[..., None] + (gaps - gaps[..., :1]) * [[-1.0], [1.0]]
    depths = random.integers(1, 3 * DEPTH, (_ROWS, 2, 1))  # some books are thin
    sizes = random.integers(1, 200, prices.shape) * (np.arange(DEPTH) < depths) * 1.0
    basic = {name: random.standard_normal(_ROWS) for name in FEATURES}
    basic |= {
        "spread_ticks": spreads.astype(np.float64),
        "l1_imbalance": sizes[:, BID, 0] / sizes[:, [BID, ASK], 0].sum(1),
    }
    time_ns = _FIRST_NS + random.integers(1, NANO, _ROWS).cumsum()
    is_first = np.isin(np.arange(_ROWS), [0, _BREAK])
    bought, sold = np.where((random.random((2, _ROWS)) < 0.4) & ~is_first, random.poisson(3, (2, _ROWS)), 0.0)
    return Rows(time_ns, is_first, prices, sizes, bought, sold, (bought + sold) * bids, basic)


def _mirrored(rows: Rows) -> Rows:
    return rows._replace(
        prices=2 * _MIDDLE_TICKS - rows.prices[:, ::-1],
        sizes=rows.sizes[:, ::-1],
        bought=rows.sold,
        sold=rows.bought,
        turnover=2 * _MIDDLE_TICKS * (rows.bought + rows.sold) - rows.turnover,
        basic={
            name: 2 * NEUTRAL[name] - values if name in NEUTRAL else values
            for name, values in rows.basic.items()
        },
    )
