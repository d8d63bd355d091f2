"""Plays an engine's orders again on the CPU, to check its fills and get the exchange's journal of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome, VectorSimulator, checksums_of

_STEPS_AT_ONCE = 1 << 18


class SentOrders(NamedTuple):
    """All that a replay needs of an `Outcome`."""

    sent: NDArray[Any]
    checksums: NDArray[np.int64]

    @classmethod
    def of(cls, outcome: Outcome) -> "SentOrders":
        return cls(outcome.sent.astype(np.min_scalar_type(outcome.sent.max())), outcome.checksums)


def journal_of(
    sim_config: SimConfig, starts: NDArray[Any], outcome: Outcome, rollout_params: RolloutParams
) -> Iterator[NDArray[Any]]:
    """Entries of `journal.ENTRY` for some episodes at a time, by episode and then in order of time."""
    return (replay.journal.written for replay in replays_of(sim_config, starts, outcome, rollout_params))


def replays_of(
    sim_config: SimConfig, starts: NDArray[Any], played: Outcome | SentOrders, rollout_params: RolloutParams
) -> Iterator[VectorSimulator]:
    all_checksums = played.checksums
    at_once = max(1, _STEPS_AT_ONCE // sim_config.horizon)
    for window in sim_config.data_loader.windows(starts):
        for first in range(0, len(window.accounts), at_once):
            part = Window(window.market_data, window.accounts[first : first + at_once])
            sent, checksums = (array[part.accounts["episode"]] for array in (played.sent, all_checksums))
            simulator = _replay(sim_config, part, rollout_params, sent, 3 * int(np.count_nonzero(sent)))
            count = int(simulator.journal.used[0])
            if count > len(simulator.journal.entries):
                simulator = _replay(sim_config, part, rollout_params, sent, count)
            if not np.array_equal(checksums_of(simulator.ledger), checksums):
                raise RuntimeError("The engine's fills differ from those of the CPU's simulator")
            yield simulator


def _replay(
    sim_config: SimConfig, window: Window, rollout_params: RolloutParams, sent: NDArray[Any], entries: int
) -> VectorSimulator:
    simulator = VectorSimulator(sim_config, window, rollout_params, entries)
    simulator.send_all(sent)
    return simulator
