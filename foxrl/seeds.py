"""The keys of the random streams that one seed stands for."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """Uses of one seed, kept apart so that changing one leaves the others as they were."""

    WEIGHTS = 0
    STARTS = 1
    ACTIONS = 2
    REPLAY = 3
    BASELINES = 4
    FILLS = 6
    DEMONSTRATIONS = 7
    HELD_OUT = 8


def stream_key(seed: int, stream: Stream) -> int:
    """63 bits, so that it fits a signed integer."""
    return int(np.random.SeedSequence([seed, stream, 0]).generate_state(1, np.uint64)[0]) >> 1


# These do not follow the seed, so that all seeds meet the same baselines and can be pooled.
BASELINES_KEY = stream_key(0, Stream.BASELINES)
HELD_OUT_KEY = stream_key(0, Stream.HELD_OUT)
