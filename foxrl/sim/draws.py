"""Counter-based random numbers, the same on every engine (kernels/cuda/draws.cuh)."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray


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


@njit
def bits_at(key: int, episode: int, step: int, index: int) -> np.uint64:
    """SplitMix64 at a counter that holds steps below 2^24 and indices below 2^8."""
    counter = np.uint64(episode) << np.uint64(32) | np.uint64(step) << np.uint64(8) | np.uint64(index)
    bits = np.uint64(key) + counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@njit
def uniform(key: int, episode: int, step: int, index: int) -> np.float32:
    """A draw in [0, 1)."""
    return np.float32(bits_at(key, episode, step, index) >> np.uint64(40)) / np.float32(1 << 24)


@njit
def normal(key: int, episode: int, step: int, index: int) -> np.float32:
    """By Box and Muller. It keys a stream of its own, so the index has no limit."""
    bits = bits_at(np.int64(bits_at(key, episode, step, 0)), index, 0, 0)
    radius = math.sqrt(-2 * math.log((float(bits >> np.uint64(40)) + 1) / (1 << 24)))
    return np.float32(radius * math.cos(2 * math.pi * float(bits & np.uint64((1 << 24) - 1)) / (1 << 24)))


@njit(cache=True)
def below(key: int, limit: int, steps: int, episodes: int) -> NDArray[np.int64]:
    """[steps, episodes] of whole numbers from zero."""
    draws = np.empty((steps, episodes), np.int64)
    for step, episode in np.ndindex(draws.shape):
        draws[step, episode] = bits_at(key, episode, step, 0) % np.uint64(limit)
    return draws


def round_keys(seed: int, stream: Stream, rounds: int) -> NDArray[np.int64]:
    return below(stream_key(seed, stream), np.iinfo(np.int64).max, 1, rounds)[0]


@njit(cache=True)
def draws_of(key: int, episodes: NDArray[Any], step: int, count: int, normals: bool) -> NDArray[np.float32]:
    """[episodes, count], uniform unless they are `normals`."""
    draws = np.empty((len(episodes), count), np.float32)
    for at, episode in enumerate(episodes):
        for index in range(count):
            counter = key, episode, step, index
            draws[at, index] = normal(*counter) if normals else uniform(*counter)
    return draws
