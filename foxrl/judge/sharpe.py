"""The deflated Sharpe ratio (Bailey and López de Prado 2014). Ratios are per period, and not annualised."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # its parts load on first use
from numpy.typing import NDArray

_NO_SPREAD = 1e-9  # of the mean, below which a deviation is rounding


def sharpe(results: NDArray[Any]) -> float:
    """Zero without variance, since results that never vary show nothing about luck."""
    deviation = results.std(ddof=1) if len(results) > 1 else 0
    return float(results.mean() / deviation) if deviation > _NO_SPREAD * abs(results.mean()) else 0.0


def expected_best_sharpe(ratios: Sequence[float], trials: int) -> float:
    """The expected largest of `trials` worthless ratios with the spread of these. Zero for a single one."""
    if len(ratios) < 2:
        return 0.0
    near, far = scipy.stats.norm.isf([1 / trials, 1 / (trials * np.e)])
    return float(np.std(ratios, ddof=1) * ((1 - np.euler_gamma) * near + np.euler_gamma * far))


def chance_above(results: NDArray[Any], hurdle: float) -> float:
    """The confidence that the true ratio exceeds the hurdle. Zero without variance."""
    ratio = sharpe(results)
    if not ratio:
        return 0.0
    skew, kurtosis = scipy.stats.skew(results), scipy.stats.kurtosis(results, fisher=False)
    variance = 1 - skew * ratio + (kurtosis - 1) * ratio**2 / 4
    if variance < _NO_SPREAD:  # results of only two values can give that
        return 0.0
    return float(scipy.stats.norm.cdf((ratio - hurdle) * np.sqrt((len(results) - 1) / variance)))


def adjusted_p_value(results: NDArray[Any], trials: int) -> float:
    """At most: that any of `trials` worthless policies does as well. By Student's t and Bonferroni."""
    if len(results) < 2:
        return 1.0
    return min(
        1.0, trials * float(scipy.stats.t.sf(sharpe(results) * np.sqrt(len(results)), len(results) - 1))
    )
