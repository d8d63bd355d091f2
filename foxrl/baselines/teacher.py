"""A plain rule as a table, so that torch and the kernels can both follow it."""

from collections.abc import Sequence
from typing import NamedTuple


class ThresholdRule(NamedTuple):
    """Takes `action` where sign x the observation's `column` is above `limit`."""

    column: int
    sign: int
    limit: float
    action: int


class Teacher(NamedTuple):
    usual: int
    exceptions: Sequence[ThresholdRule]  # of two that hold, the later wins
