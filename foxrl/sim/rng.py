"""Counter-based random numbers, the same on every engine (core/rng.h)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.seeds import Stream, stream_key
from foxrl.sim.core.library import call


def below(key: int, limit: int, steps: int, episodes: int) -> NDArray[np.int64]:
    """[steps, episodes] of whole numbers from zero."""
    draws = np.empty((steps, episodes), np.int64)
    if limit < 1:
        raise ValueError("There is nothing to draw from")
    call("draw_below", key, limit, steps, episodes, draws)
    return draws


def round_keys(seed: int, stream: Stream, rounds: int) -> NDArray[np.int64]:
    return below(stream_key(seed, stream), np.iinfo(np.int64).max, 1, rounds)[0]


def draws_of(key: int, episodes: NDArray[Any], step: int, count: int, normals: bool) -> NDArray[np.float32]:
    """[episodes, count], uniform unless they are `normals`."""
    numbers, draws = np.ascontiguousarray(episodes, np.int64), np.empty((len(episodes), count), np.float32)
    call("draw_floats", key, numbers, len(numbers), step, count, normals, draws)
    return draws
