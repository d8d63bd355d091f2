"""Features of a row's own book."""

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.features.compiled import CompiledFeature
from foxrl.market.sampling import FEATURES
from foxrl.market.scaler import NEUTRAL


class Basic:
    """The spread, imbalance, flow and pace at the touch. They need every event, so the sampler makes them."""

    columns, signed = FEATURES, tuple(name for name in FEATURES if name in NEUTRAL)

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        return np.column_stack([rows.basic[name] for name in FEATURES])


class Depth(CompiledFeature):
    """`reach` is positive where the bids' lots stand nearer to the mid than the asks' do."""

    kind = "DEPTH_OF_BOOK"
    columns = ("imbalance_3", "imbalance_10", "reach", "log_lots")
    signed = columns[:3]


class Gaps(CompiledFeature):
    """How far the second and the third level lie behind the touch. A lone quote far ahead seldom lasts.

    Each is ln(1 + ticks). `lean` is that of the asks less that of the bids, and `both` is their sum.
    """

    kind = "GAPS"
    columns, signed = ("lean_2", "lean_3", "both_2", "both_3"), ("lean_2", "lean_3")


class Microprice(CompiledFeature):
    """Less the mid, in ticks. It is the average of the best quotes, each weighted by the other's size."""

    kind = "MICROPRICE"
    columns = signed = ("offset",)


class TimeOfDay(CompiledFeature):
    """In UTC, as a point on a circle."""

    kind = "TIME_OF_DAY"
    columns, signed = ("sine", "cosine"), ()
