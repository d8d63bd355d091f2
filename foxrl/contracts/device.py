"""What a plugin supplies to run inside a kernel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple


class DeviceCode(NamedTuple):
    """A plugin's part in the fused kernel."""

    header: Path
    struct: str  # a C++ type of that header, with its template arguments
    weights: Sequence[Any] = ()  # tensors, laid end to end, each padded to a multiple of four floats
    learning: Path | None = None  # the header with its backward pass, for the fused learner
    settings: Sequence[float] = ()  # a head's; they follow its weights
    metrics: Sequence[str] = ()  # the name of the one scalar that a head may log
