"""When a user's column takes a new value. Its own interval is the usual time between those moments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MOST, _MOST_REPEATS = 4096, 8  # a sample is enough


class Updates(NamedTuple):
    ns: NDArray[np.int64]  # from when each was known
    values: NDArray[Any]
    changes: NDArray[Any]  # from the value before
    gaps_ns: NDArray[np.int64]  # since the update before

    @classmethod
    def of(cls, times_ns: NDArray[np.int64], values: NDArray[Any]) -> "Updates":
        """In order of time."""
        changed = np.flatnonzero(np.diff(values)) + 1
        new = changed[1:]
        return cls(
            times_ns[new], values[new], values[new] - values[new - 1], np.diff(times_ns[changed])
        ).thinned()

    @classmethod
    def joined(cls, parts: Sequence["Updates"]) -> "Updates":
        return cls._make(map(np.concatenate, zip(*parts, strict=True))).thinned()

    def thinned(self) -> "Updates":
        return Updates._make(part[:: len(self.ns) // _MOST + 1].copy() for part in self)

    def with_repeats(self, interval_ns: int) -> "Updates":
        """A column of few values, such as a sign, is often renewed with the value that it had."""
        waits_ns = interval_ns * np.arange(1, _MOST_REPEATS + 1)
        later, wait = np.nonzero(waits_ns < self.gaps_ns[:, None])
        ns, before = (self.ns - self.gaps_ns)[later] + waits_ns[wait], (self.values - self.changes)[later]
        repeats = Updates(ns, before, 0 * before, 0 * ns)
        return Updates._make(map(np.concatenate, zip(self, repeats, strict=True)))

    def interval_ns(self, quantile: float = 0.5) -> int:
        """0 if it hardly ever changes."""
        gaps_ns = self.gaps_ns[self.gaps_ns > 0]
        return int(np.quantile(gaps_ns, quantile, method="lower")) if len(gaps_ns) else 0
