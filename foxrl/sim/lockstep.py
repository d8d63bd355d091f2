"""A step of many episodes, compiled once and cached: the reference for kernels/cuda/step.cu."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foxrl.kernels.cpu.maths import Floats
from foxrl.market import events, records
from foxrl.sim.adapter import order_for, point_for
from foxrl.sim.book import Tape
from foxrl.sim.draws import normal, uniform
from foxrl.sim.episode import advance, gate, observe
from foxrl.sim.journal import Journal


def _compile(sources_checksum: int) -> tuple[Any, ...]:
    """Numba's cache notices changes to this file and to closures, but not to the files that it calls into."""

    @njit(cache=True, nogil=True, _nrt=False)
    def observe_all(
        tape: Tape,
        control: Any,
        accounts: Any,
        sent: NDArray[np.int32],
        observations: Floats,
        draws: Floats,
        noise: Floats,
    ) -> int:
        for episode in range(len(accounts)):
            observe(tape, control[0], accounts[episode], sent[episode], observations[episode])
            in_batch = control[0].first_episode + episode
            for index in range(draws.shape[1]):
                draws[episode, index] = uniform(control[0].key, in_batch, accounts[episode].step, index)
            for index in range(noise.shape[1]):
                noise[episode, index] = normal(control[0].key, in_batch, accounts[episode].step, index)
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

    @njit(cache=True, nogil=True, _nrt=False)
    def orders_for(control: Any, accounts: Any, sent: NDArray[np.int32], points: Floats, orders: Any) -> int:
        for episode in range(len(accounts)):
            size, urgency = np.float64(points[episode, 0]), np.float64(points[episode, 1])
            orders[episode, 0] = order_for(control[0], accounts[episode], sent[episode], size, urgency)
        return sources_checksum

    @njit(cache=True, nogil=True, _nrt=False)
    def points_for(
        tape: Tape,
        control: Any,
        accounts: Any,
        sent: NDArray[np.int32],
        orders: Any,
        places: Floats,
        points: Floats,
    ) -> int:
        for episode in range(len(accounts)):
            account, (across, up) = accounts[episode], places[episode]
            order = gate(tape, control[0], account, orders[episode])
            points[episode, 0], points[episode, 1] = point_for(
                control[0], account, sent[episode], order, across, up
            )
        return sources_checksum

    return observe_all, advance_all, orders_for, points_for


_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(events.__file__), Path(records.__file__)]
observe_all, advance_all, orders_for, points_for = _compile(
    zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))
)
