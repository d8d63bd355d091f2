"""A step of many episodes, compiled once and cached: the reference for kernels/cuda/step.cu."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foxrl.market import events, records
from foxrl.sim.book import Tape
from foxrl.sim.draws import uniform
from foxrl.sim.episode import advance, observe
from foxrl.sim.journal import Journal

Floats = NDArray[np.float32]


def _compile(sources_checksum: int) -> tuple[Any, Any]:
    """Numba's cache notices changes to this file and to closures, but not to the files that it calls into."""

    @njit(cache=True, nogil=True, _nrt=False)
    def observe_all(
        tape: Tape, control: Any, accounts: Any, sent: NDArray[np.int32], observations: Floats, draws: Floats
    ) -> int:
        for episode in range(len(accounts)):
            observe(tape, control[0], accounts[episode], sent[episode], observations[episode])
            in_batch = control[0].first_episode + episode
            for index in range(draws.shape[1]):
                draws[episode, index] = uniform(control[0].key, in_batch, accounts[episode].step, index)
        return sources_checksum

    @njit(cache=True, nogil=True, _nrt=False)
    def advance_all(
        journal: Journal,
        tape: Tape,
        requeue: Any,
        control: Any,
        accounts: Any,
        sent: NDArray[np.int32],
        orders: Any,
        rewards: Floats,
    ) -> int:
        for episode in range(len(accounts)):
            account = accounts[episode]
            for order in orders[episode]:
                step = account.step
                rewards[episode, step] = advance(
                    journal, tape, requeue, control[0], account, sent[episode], order
                )
        return sources_checksum

    return observe_all, advance_all


_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(events.__file__), Path(records.__file__)]
observe_all, advance_all = _compile(zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES)))
