"""Features of what happened since the row before."""

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.features.memory import Previous
from foxrl.market.records import ASK, BID

_TOWARDS_THE_MID = np.array([[1.0], [-1.0]])  # of a rising price, for each side


class OrderFlow:
    """The order-flow imbalance of each level between two rows, against the mean size of a level."""

    columns = signed = ("level_1", "level_2", "level_3", "deeper")

    def __init__(self) -> None:
        self._ranks, self._sizes = Previous(), Previous()

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        ranks = np.where(rows.sizes > 0, _TOWARDS_THE_MID * rows.prices, -np.inf)
        old_ranks, old_sizes = self._ranks(ranks, rows.is_first), self._sizes(rows.sizes, rows.is_first)
        growth = (ranks >= old_ranks) * rows.sizes - (ranks <= old_ranks) * old_sizes
        flows = np.add.reduceat(growth[:, BID] - growth[:, ASK], [0, 1, 2, 3], axis=1)
        return np.arcsinh(flows / rows.sizes.mean((1, 2))[:, None])


class SignedVolume:
    columns, signed = ("net", "log_lots"), ("net",)

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        return np.column_stack([np.arcsinh(rows.bought - rows.sold), np.log1p(rows.bought + rows.sold)])
