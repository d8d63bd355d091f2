"""What a loader and a table of actions supply."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from foxrl.contracts.commands import Action

FUTURES_DAY = "17:00 America/Chicago"  # CME opens then, and the European futures exchanges are closed


class Optimum(NamedTuple):
    """The best policy on a market whose law is known."""

    expected_ticks: float
    row_state: NDArray[Any]  # [rows]: what is known at each row, as an index
    target_position: NDArray[Any]  # [horizon, position + 1, state]


@dataclass
class Feed:
    """One order book, as chunks of `foxrl.market.records.MBP10`, or of `MBO`, in time order."""

    name: str
    chunks: Iterable[NDArray[Any]]
    tick_nano: int  # in the records' price unit, 1e-9
    snapshot_interval: int | str  # finished books a row, or a time such as "5s"
    max_gap_s: float = 60.0
    tick_value: float | None = None  # currency a tick and lot
    currency: str | None = None
    synthetic: bool = False
    has_times: bool = True
    sources: Mapping[str, str] = field(default_factory=dict)  # file name to SHA-256
    skipped: Mapping[str, str] = field(default_factory=dict)  # file name to what is wrong with it
    contracts: Sequence[tuple[str, str]] = ()  # each one's symbol, and the time from which it is traded
    # Row times in ns to the logit that the price will rise, as known at each of those times.
    alpha: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    # Market, horizon and fee in ticks to the best one-lot policy.
    optimum: Callable[[Any, int, float], Optimum] | None = None
    matching: str | None = None  # the name of its rule, if that is known not to be first in, first out
    day_start: str = FUTURES_DAY  # of a trading day: a whole hour, and its zone
    depth: int = 10  # levels that a side can show. Beyond the last, sizes are unknown.
    quoting_law: Any = None  # a `foxrl.market.quoting_market.QuotingMarket`, whose best quotes are known
    has_zone: bool = True  # false if its times are those of some unknown clock
    lot_size: float = 1  # of the data's own unit in one lot. Records count whole lots.


class Loader(Protocol):
    def open(self) -> Feed:
        """A built-in loader that keeps its own rows gives a `foxrl.market.rows.Market` instead."""


class Reader(Protocol):
    """A loader of a vendor's files. Inherit `FileLoader`, which adds the cache, sessions and rolls."""

    def records(self, path: Path) -> Iterable[NDArray[Any]]:
        """Of one file, in chunks of `MBP10` or of `MBO`."""

    def symbols(self, path: Path) -> Mapping[int, str]:
        """The names of that file's instrument ids."""


class Actions(Protocol):
    orders: tuple[Action, ...]  # what each action sends


def is_continuous(actions: Actions) -> bool:
    return "continuous actions" in getattr(actions, "provides", ())
