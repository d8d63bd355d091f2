"""Features of a row's own book."""

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.records import ASK, BID, DAY_NS
from foxrl.market.sampling import FEATURES
from foxrl.market.scaler import NEUTRAL


class Basic:
    """The spread, imbalance, flow and pace at the touch. They need every event, so the sampler makes them."""

    columns, signed = FEATURES, tuple(name for name in FEATURES if name in NEUTRAL)

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        return np.column_stack([rows.basic[name] for name in FEATURES])


class Depth:
    """`reach` is positive where the bids' lots stand nearer to the mid than the asks' do."""

    columns = ("imbalance_3", "imbalance_10", "reach", "log_lots")
    signed = columns[:3]

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        near, lots = rows.sizes[:, :, :3].sum(2), rows.sizes.sum(2)
        mids = rows.prices[:, :, :1].mean(1, keepdims=True)
        distances = (np.abs(rows.prices - mids) * rows.sizes).sum(2) / lots
        return np.column_stack([_lean(near), _lean(lots), -_lean(distances), np.log(lots.sum(1))])


class Gaps:
    """How far the second and the third level lie behind the touch. A lone quote far ahead seldom lasts.

    Each is ln(1 + ticks). `lean` is that of the asks less that of the bids, and `both` is their sum.
    """

    columns, signed = ("lean_2", "lean_3", "both_2", "both_3"), ("lean_2", "lean_3")

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        behind = np.abs(rows.prices[:, :, 1:3] - rows.prices[:, :, :1]) * (rows.sizes[:, :, 1:3] > 0)
        gaps = np.log1p(np.maximum.accumulate(behind, 2))  # an empty level counts as the one before it
        return np.hstack([gaps[:, ASK] - gaps[:, BID], gaps.sum(1)])


class Microprice:
    """Less the mid, in ticks. It is the average of the best quotes, each weighted by the other's size."""

    columns = signed = ("offset",)

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        return (rows.basic["spread_ticks"] * (rows.basic["l1_imbalance"] - 0.5))[:, None]


class TimeOfDay:
    """In UTC, as a point on a circle."""

    columns, signed = ("sine", "cosine"), ()

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        angles = 2 * np.pi * (rows.time_ns % DAY_NS) / DAY_NS
        return np.column_stack([np.sin(angles), np.cos(angles)])


def _lean(sides: NDArray[np.float64]) -> NDArray[np.float64]:
    return (sides[:, BID] - sides[:, ASK]) / (sides[:, BID] + sides[:, ASK])
