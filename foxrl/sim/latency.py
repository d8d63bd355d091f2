"""When orders reach the exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Costs
from foxrl.sim.core.library import call


def latencies_ns(costs: Costs, sent_ns: NDArray[Any]) -> NDArray[np.int64]:
    """A draw depends on the time alone, so every strategy and engine meets the same."""
    times_ns = np.ascontiguousarray(sent_ns, np.int64)
    total, drawn = np.full_like(times_ns, costs.latency_ns), np.empty_like(times_ns)
    for stream, samples in enumerate(costs.jitter_ns):
        call("draw_by_time", times_ns, len(times_ns), stream, len(samples), drawn)
        total += np.take(samples, drawn)
    return total


def due_times_ns(costs: Costs, sent_ns: NDArray[Any]) -> NDArray[np.int64]:
    """Of orders that are sent at these times, in order. A slow one holds up those behind it."""
    return np.maximum.accumulate(sent_ns + latencies_ns(costs, sent_ns))


def due_ns(costs: Costs, sent_ns: int) -> int:
    """Of one order that nothing holds up. A live decision waits for this."""
    return sent_ns + (
        int(latencies_ns(costs, np.array([sent_ns]))[0]) if costs.jitter_ns else costs.latency_ns
    )
