"""The built-in features are computed by core/features.h, since NumPy is too slow for a live row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.core.library import DECLARED, bind
from foxrl.market.features.chunks import addresses_of

_KINDS, _MEMORY_SIZE = DECLARED.enum("FeatureKind"), DECLARED.constant("MEMORY_SIZE")


class CompiledFeature:
    kind: str
    columns: Sequence[str]

    def __init__(self) -> None:
        self._memory = np.zeros(_MEMORY_SIZE)

    def compute(self, rows: Rows) -> NDArray[np.float64]:
        values = np.empty((len(rows.time_ns), len(self.columns)))
        addresses, _kept_alive = addresses_of(rows)
        self.bound_to(addresses, values)()
        return values

    def bound_to(self, addresses: NDArray[Any], values: NDArray[np.float64]) -> Callable[[], int]:
        """Each call fills `values`, from the rows that then lie at these addresses."""
        return bind("compute_feature", _KINDS.index(self.kind), addresses, len(values), self._memory, values)
