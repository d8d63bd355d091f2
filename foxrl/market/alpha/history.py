"""Moving averages of the recent past, for models that see one row at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from foxrl.market.core.library import call
from foxrl.market.rows import Market

HALF_LIVES = (2, 4, 8, 16, 32, 128)  # in rows


def history_columns(market: Market) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Each starts afresh with its segment."""
    is_first = np.diff(market.row_segment, prepend=-1) != 0
    series = {
        "imbalance": market.feature("l1_imbalance") - 0.5,
        "move": np.where(is_first, 0, np.diff(market.mid_ticks, prepend=0)),
        "flow": np.arcsinh(market.feature("ofi_sum_5")),
    }
    for name, values in series.items():
        for half_life in HALF_LIVES:
            averages = np.array(values, np.float64)
            call("moving_average", averages, is_first, len(averages), 0.5 ** (1 / half_life))
            yield f"{name}_ema_{half_life}", averages.astype(np.float32)
