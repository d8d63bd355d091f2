"""Sizes as whole lots."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.core.library import call
from foxrl.market.events import MAX_LOTS

_MOST_DECIMALS = 12
UP, DOWN = 1, -1  # a part of a lot still stands ahead of us, but it fills nothing


def common_step(one: Fraction, other: Fraction) -> Fraction:
    return Fraction(math.gcd(one.numerator, other.numerator), math.lcm(one.denominator, other.denominator))


class Lots:
    """Of one instrument. Its step is the one given, or else the largest that divides every size seen."""

    def __init__(self, given: float | None) -> None:
        self._is_given, self.step = given is not None, Fraction(str(given or 0))
        self.is_rounding = False

    def of(self, sizes: NDArray[np.float64], rounding: int) -> NDArray[np.int64]:
        """The step may become finer. A given one stays, and then `rounding` is UP or DOWN."""
        lots, are_whole = _counted(sizes, 1 / self.step if self.step else 1, rounding)
        if self._is_given:
            self.is_rounding |= not are_whole
        elif not (are_whole and self.step):
            scales = (10**decimals for decimals in range(_MOST_DECIMALS))
            scale = next((each for each in scales if _counted(sizes, each, 0)[1]), 10**_MOST_DECIMALS)
            units = _counted(sizes, scale, 0)[0]
            self.step = common_step(self.step, Fraction(int(np.gcd.reduce(units, axis=None)), scale))
            lots = self.about(sizes, 0)
        return lots

    def about(self, sizes: NDArray[np.float64], rounding: int = 0) -> NDArray[np.int64]:
        """Of sizes that say nothing of the step."""
        return _counted(sizes, 1 / self.step if self.step else 1, rounding)[0]


def _counted(
    sizes: NDArray[Any], lots_a_unit: Fraction | int, rounding: int
) -> tuple[NDArray[np.int64], bool]:
    lots, sizes = np.empty(sizes.shape, np.int64), np.ascontiguousarray(sizes, np.float64)
    return lots, bool(call("count_lots", sizes, sizes.size, float(lots_a_unit), rounding, lots))


def too_many_lots(step: Fraction) -> str:
    coarser = 10.0 ** (math.floor(math.log10(step)) + 3)
    return (
        f"has a size of over {MAX_LOTS:,} lots of {float(step):g}. Give a larger lot, to which sizes are "
        f"rounded, such as loader.lot_size={coarser:g}."
    )
