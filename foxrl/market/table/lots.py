"""Sizes as whole lots."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import MAX_LOTS

_MOST_DECIMALS = 12
# What arithmetic in floats leaves in a size: a share of a lot, and a share of the size.
_SLACK, _NOISE = 1e-7, 2e-15
_MOST_LOTS = 2.0**62


def common_step(one: Fraction, other: Fraction) -> Fraction:
    return Fraction(math.gcd(one.numerator, other.numerator), math.lcm(one.denominator, other.denominator))


class Lots:
    """Of one instrument. Its step is the one given, or else the largest that divides every size seen."""

    def __init__(self, given: float | None) -> None:
        self._is_given, self.step = given is not None, Fraction(str(given or 0))
        self.is_rounding = False

    def see(self, sizes: NDArray[np.float64]) -> None:
        for part in sizes.reshape(-1, sizes.shape[-1]) if sizes.size else ():  # each fits the CPU's cache
            if not self.step or not _are_whole(part / float(self.step)):
                self._refine(part[part >= 0.5 * 10.0**-_MOST_DECIMALS])

    def _refine(self, sizes: NDArray[np.float64]) -> None:
        if self._is_given:
            self.is_rounding = True
        elif len(sizes):
            scales = (10**decimals for decimals in range(_MOST_DECIMALS))
            scale = next((each for each in scales if _are_whole(sizes * each)), 10**_MOST_DECIMALS)
            units = np.rint(sizes * scale).clip(max=_MOST_LOTS).astype(np.int64)
            self.step = common_step(self.step, Fraction(int(np.gcd.reduce(units)), scale))

    def of_quotes(self, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
        """A part of a lot still stands ahead of us."""
        lots = sizes / float(self.step or 1)
        return np.ceil(lots - _margin(lots)) if self.is_rounding else np.rint(lots, out=lots)

    def of_trades(self, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
        """A part of a lot fills nothing."""
        lots = sizes / float(self.step or 1)
        return np.floor(lots + _margin(lots)) if self.is_rounding else np.rint(lots, out=lots)


def _margin(lots: Any) -> Any:
    return _SLACK * np.minimum(lots, 1) + _NOISE * lots


def _are_whole(lots: NDArray[np.float64]) -> bool:
    errors = np.abs(lots - np.rint(lots))
    return bool(not errors.any() or (errors <= _margin(lots)).all())


def too_many_lots(step: Fraction) -> str:
    coarser = 10.0 ** (math.floor(math.log10(step)) + 3)
    return (
        f"has a size of over {MAX_LOTS:,} lots of {float(step):g}. Give a larger lot, to which sizes are "
        f"rounded, such as loader.lot_size={coarser:g}."
    )
