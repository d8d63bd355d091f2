"""What a feature is given, and what it supplies."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Rows(NamedTuple):
    """A chunk of decision rows, which follows the last. A live policy's chunks have one row."""

    time_ns: NDArray[np.int64]
    is_first: NDArray[np.bool_]  # after a break, where a feature should forget the past
    prices: NDArray[np.float64]  # [rows, bid or ask, 10], in ticks. Where the size is 0, it means nothing.
    sizes: NDArray[np.float64]  # [rows, bid or ask, 10]
    bought: NDArray[np.float64]  # lots that aggressors bought since the row before
    sold: NDArray[np.float64]
    turnover: NDArray[np.float64]  # of both, each lot times its price in ticks
    basic: Mapping[str, NDArray[np.float64]]  # by name, the inputs that foxrl works out from every event


class Feature(Protocol):
    """It is built afresh for each market, and keeps what it needs of earlier chunks."""

    columns: Sequence[str]
    signed: Collection[str]  # those that change sign if buyers and sellers swap; the others stay as they are

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        """[rows, columns]"""
