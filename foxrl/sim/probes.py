"""Plays single orders on any stretch of events, each alone. core/probe.h has the rules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Reaction
from foxrl.market.events import Events
from foxrl.market.instrument import Instrument
from foxrl.native.library import address, address_of_function
from foxrl.sim.config import REFILL_NS, SIM_PARAMS, Shape, reaction_record
from foxrl.sim.core.library import DECLARED, call
from foxrl.sim.fill import SimulatedFill, is_exact
from foxrl.sim.journal import Journal, Kind

PROBE, CUT, _HOST_BATCH = map(DECLARED.struct, ("Probe", "Cut", "HostBatch"))
_NO_CUTS = np.zeros(0, CUT)
_ENTRIES_A_PROBE = 4  # a guess, which is raised where it falls short


class Prober:
    """There are no fees, and no impact but the reaction's. The events may change between calls."""

    def __init__(
        self, events: Events, instrument: Instrument, fill: SimulatedFill, reaction: Reaction | None = None
    ) -> None:
        params, batch = self._params, self._batch = np.zeros(1, SIM_PARAMS), np.zeros(1, _HOST_BATCH)
        params[["units_a_tick", "unit_ticks", "has_queues", "refill_ns"]] = 1, 1, True, REFILL_NS
        params[["depths", "queue_setting"]] = instrument.depth, fill.queue_setting
        params["reaction"], no_time = reaction_record(reaction), np.zeros(1, np.int64)  # a probe has no row
        self._fill, self._arrays = fill, events._asdict() | {"tick_bands": instrument.ticks.bands}
        self._arrays |= {"row_ns": no_time, "due_ns": no_time}
        for name, array in self._arrays.items():
            batch["market"][name] = address(array)
        batch["shape"] = Shape(1, True, False, False, is_exact(fill), False, reaction is not None)
        batch["params"], batch["on_depth"] = (
            address(params),
            address_of_function(getattr(fill, "on_depth", 0)),
        )

    def fills(self, probes: NDArray[Any], cuts: NDArray[Any] = _NO_CUTS) -> NDArray[Any]:
        """Entries of the journal, whose episodes are the probes' places. Each has the time of its event."""
        journal = self._played(probes, cuts, _ENTRIES_A_PROBE * len(probes))
        if journal.used[0] > len(journal.entries):
            journal = self._played(probes, cuts, int(journal.used[0]))
        if hasattr(self._fill, "raise_any_error"):
            self._fill.raise_any_error()
        return journal.written.compress(journal.written["kind"] >= Kind.ACTIVE_FILL)

    def _played(self, probes: NDArray[Any], cuts: NDArray[Any], entries: int) -> Journal:
        journal, self._batch["episodes"] = Journal.of(entries), len(probes)
        self._batch["journal"] = address(journal.entries), entries, address(journal.used)
        call("play_probes", self._batch, probes, cuts)
        return journal


def classes_of(
    from_lots: tuple[int, ...], ahead: Any, tick: Any, spread: Any, lots: Any
) -> NDArray[np.int32]:
    """[place or size, orders], as a `Reaction` tells orders apart."""
    terms, record = np.column_stack([ahead, tick, spread, lots]).astype(np.int32), reaction_record(None)
    record["from_lots"], classes = from_lots, np.empty((len(terms), 2), np.int32)
    call("classify_orders", record, terms, len(terms), classes)
    return classes.T
