"""Counter-based random numbers, the same on every engine (core/rng.h)."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.core.library import call


class Stream(IntEnum):
    """Uses of one seed, kept apart so that changing one leaves the others as they were."""

    WEIGHTS = 0
    STARTS = 1
    ACTIONS = 2
    REPLAY = 3
    BASELINES = 4
    BOOTSTRAP = 5
    FILLS = 6
    DEMONSTRATIONS = 7
    HELD_OUT = 8


def stream_key(seed: int, stream: Stream) -> int:
    """63 bits, so that it fits a signed integer."""
    return int(np.random.SeedSequence([seed, stream, 0]).generate_state(1, np.uint64)[0]) >> 1


# These do not follow the seed, so that all seeds meet the same baselines and can be pooled.
BASELINES_KEY, BOOTSTRAP_KEY = stream_key(0, Stream.BASELINES), stream_key(0, Stream.BOOTSTRAP)
HELD_OUT_KEY = stream_key(0, Stream.HELD_OUT)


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
    draws = np.empty((len(episodes), count), np.float32)
    call(
        "draw_floats",
        key,
        np.ascontiguousarray(episodes, np.int64),
        len(episodes),
        step,
        count,
        normals,
        draws,
    )
    return draws
