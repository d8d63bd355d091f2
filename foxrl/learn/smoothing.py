"""A moving average that follows a trend closely and noise slowly."""

import math


class WienerEma:
    def __init__(self, rate: float = 0.1, floor: float = 0.4) -> None:
        self.rate, self.floor = rate, floor
        self.mean: float | None = None
        self._last = self._spread = self._jitter = 0.0

    def update(self, value: float) -> float:
        if self.mean is None:
            self.mean = value
        else:
            self._spread += self.rate * ((value - self.mean) ** 2 - self._spread)
            self._jitter += self.rate * ((value - self._last) ** 2 - self._jitter)
            # For pure noise, successive values differ by twice the variance, and the gain is zero.
            gain = 1 - self._jitter / (2 * self._spread + 1e-12)
            self.mean += max(gain, self.floor) * (value - self.mean)
        self._last = value
        return self.mean

    def state(self) -> list[float]:
        """`WienerEma` of kernels/cuda/controller/threshold_kelly.cuh."""
        mean = math.nan if self.mean is None else self.mean
        return [self.rate, self.floor, mean, self._last, self._spread, self._jitter]

    def restore(self, mean: float, last: float, spread: float, jitter: float) -> None:
        self.mean = None if math.isnan(mean) else mean
        self._last, self._spread, self._jitter = last, spread, jitter
