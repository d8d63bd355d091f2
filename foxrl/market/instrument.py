"""What is known of an instrument besides its quotes. A backtest and a live policy keep to the same facts."""

from dataclasses import dataclass, field

from foxrl.market.records import DEPTH
from foxrl.market.sessions import Sessions
from foxrl.market.ticks import Ticks


@dataclass(frozen=True)
class Instrument:
    ticks: Ticks = field(default_factory=Ticks)
    depth: int = DEPTH  # levels that its data shows. Beyond the last, sizes are unknown.
    matching: str | None = None  # the name of its rule, if that is known not to be first in, first out
    sessions: Sessions | None = None  # None where no time of day ends an episode
