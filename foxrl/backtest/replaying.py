"""Plays an engine's orders again on the CPU, to get the exchange's journal of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.config import Environment, Steering
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Episodes, Outcome

_STEPS_AT_ONCE = 1 << 18


def journal_of(
    environment: Environment, starts: NDArray[Any], outcome: Outcome, steering: Steering
) -> Iterator[NDArray[Any]]:
    """Entries of `journal.ENTRY` for some episodes at a time, by episode and then in order of time."""
    at_once = max(1, _STEPS_AT_ONCE // environment.horizon)
    for window in environment.tapes.windows(starts):
        for first in range(0, len(window.accounts), at_once):
            part = Window(window.tape, window.accounts[first : first + at_once])
            sent, rewards = (array[part.accounts["episode"]] for array in (outcome.sent, outcome.rewards))
            episodes = _replay(environment, part, steering, sent, 3 * int(np.count_nonzero(sent)))
            count = int(episodes.journal.used[0])
            if count > len(episodes.journal.entries):
                episodes = _replay(environment, part, steering, sent, count)
            if not np.array_equal(episodes.rewards, rewards):
                raise RuntimeError("The engine's fills differ from those of the CPU's simulator")
            yield episodes.journal.entries[:count]


def _replay(
    environment: Environment, window: Window, steering: Steering, sent: NDArray[Any], entries: int
) -> Episodes:
    episodes = Episodes(environment, window, steering, entries)
    episodes.send_all(sent)
    return episodes
