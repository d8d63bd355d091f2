"""The built-in features are computed by core/features.h, since NumPy is too slow for a live row."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.core.library import DECLARED, call
from foxrl.market.features.chunks import addresses_of
from foxrl.native.library import address

_KINDS, _MEMORY_SIZE = DECLARED.enum("FeatureKind"), DECLARED.constant("MEMORY_SIZE")


class CompiledFeature:
    kind: str
    columns: Sequence[str]

    def __init__(self) -> None:
        self._memory = np.zeros(_MEMORY_SIZE)

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        values = np.empty((len(rows.time_ns), len(self.columns)))
        addresses, _kept_alive = addresses_of(rows)
        call("compute_feature", _KINDS.index(self.kind), addresses, len(values), self._memory, values)
        return values

    def job(self, values: NDArray[np.float64]) -> tuple[int, int, int]:
        """For `compute_features` of core/host.cpp, which writes a live row's values there."""
        return _KINDS.index(self.kind), address(self._memory), address(values)
