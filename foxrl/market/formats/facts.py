"""What a file says besides the records of its books."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from foxrl.doubts import Doubt
from foxrl.market.records import DEPTH, NANO, Records

WITHOUT_TS_RECV = (
    "lacks ts_recv, so ts_event is the clock. That hides the delay of the feed: set feed_latency_us."
)
BAD_TS_RECV = (
    "has the vendor's flag F_BAD_TS_RECV, so its ts_recv is not when the records arrived. That hides the "
    "delay of the feed: set feed_latency_us."
)
_SPREAD_CLASSES = ("S", "T", "M")
DEFINITION_NUMBERS = (
    "min_price_increment",
    "unit_of_measure_qty",
    "min_price_increment_amount",
    "display_factor",
)
DEFINITION_TEXTS = ("raw_symbol", "asset", "instrument_class", "unit_of_measure", "currency")
MATCH_ALGORITHM, CONTRACT_SIZE = "match_algorithm", "original_contract_size"  # a table may lack these
_UNDEFINED_SIZE = 2**31 - 1
# The vendor's letters, but for F and a blank, which are first in, first out and unknown.
_OTHER_MATCHING = {
    **dict.fromkeys("COQP", "pro rata"),
    **dict.fromkeys("KYA", "partly pro rata"),
    **dict.fromkeys("TSV", "with priority for some members"),
}


class Name(NamedTuple):
    instrument_id: int
    symbol: str
    days: tuple[int, int]  # since 1970, in UTC; the second is excluded


class Status(NamedTuple):
    instrument_id: int
    ns: int
    is_trading: bool
    publisher_id: int = 0
    is_halt: bool = False  # and no scheduled close

    def is_of(self, publisher_id: int) -> bool:
        """A publisher that is not known is 0."""
        return 0 in (self.publisher_id, publisher_id) or self.publisher_id == publisher_id


def is_halt(action: int, reason: int) -> bool:
    """By the vendor's numbers: a halt, a pause or a suspension, which was not scheduled."""
    return action in (8, 9, 10) and reason != 1


class Definition(NamedTuple):
    instrument_id: int
    symbol: str
    parent: str | None  # of a future or a spread of futures
    is_spread: bool
    tick_nano: int | None
    point_value: float | None  # currency for a move of 1 in the price
    currency: str | None
    matching: str | None  # if it is known not to be first in, first out
    day: int  # on which it was sent, since 1970

    @classmethod
    def of(cls, instrument_id: int, day: int, fields: Mapping[str, Any]) -> "Definition":
        """`fields` are the vendor's, with numbers as plain floats, and NaN where undefined."""
        tick, quantity, amount, factor = (fields[name] for name in DEFINITION_NUMBERS)
        kind, is_index = fields["instrument_class"], fields["unit_of_measure"] in ("", "IPNT")
        # Grains are priced in cents and bonds in percent, where tick x quantity is 100 times too much.
        amounts = [amount, amount / factor if factor > 0 else amount]
        agrees = is_index or not amount > 0 or any(math.isclose(tick * quantity, value) for value in amounts)
        # ICE gives no amount, and the quantity of a gas contract is for one of its hours.
        size = fields.get(CONTRACT_SIZE, 0)
        agrees &= amount > 0 or not 1 < size < _UNDEFINED_SIZE or math.isclose(size, quantity)
        return cls(
            instrument_id,
            fields["raw_symbol"],
            f"{fields['asset']}.FUT" if fields["asset"] and kind in ("F", "S") else None,
            kind in _SPREAD_CLASSES,
            round(tick * NANO) if tick > 0 else None,
            quantity if quantity > 0 and agrees else None,
            fields["currency"] or None,
            _OTHER_MATCHING.get(fields.get(MATCH_ALGORITHM, "")),
            day,
        )


class OrderCounts(NamedTuple):
    """Of one book: records that should name an order in it, and those that did not."""

    publisher_id: int
    instrument_id: int
    references: int
    unknown: int


class LotSize(NamedTuple):
    """Of one instrument in one file."""

    instrument_id: int
    step: str  # as a fraction; 0 if it has no sizes
    most_lots: int


class ReadAgain(Exception):
    """A reader has learnt that its records so far were wrong, and the next one will get them right."""


@dataclass
class Facts:
    names: list[Name] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)  # such as ES.FUT, if the request was for those
    definitions: list[Definition] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    has_ids: bool = True
    other_records: int = 0
    warnings: list[str] = field(default_factory=list)  # each follows the file's name
    doubts: list[Doubt] = field(default_factory=list)  # and so does each of these
    day_start: str | None = None  # None: the publisher's
    calendar: str | None = None  # likewise
    depth: int = DEPTH
    schema: str | None = None  # Databento's, if it has one level
    orders: list[OrderCounts] = field(default_factory=list)  # only of records with order ids
    opens_book: bool = True  # false if its orders may go on from those of an earlier file
    if_crossed: str | None = None  # why the file is refused if a book of its orders ends crossed
    lot_sizes: list[LotSize] = field(default_factory=list)  # only of tables

    @classmethod
    def joined(cls, parts: Sequence["Facts"]) -> "Facts":
        """Of files that follow one another."""
        lists = {
            name: list(dict.fromkeys(item for part in parts for item in getattr(part, name)))
            for name, value in vars(parts[0]).items()
            if isinstance(value, list)
        }
        return replace(parts[-1], other_records=sum(part.other_records for part in parts), **lists)  # type: ignore[arg-type]


class FileReader(Protocol):
    """Of one file. Its facts are complete once its chunks are read."""

    facts: Facts

    def chunks(self) -> Iterator[Records]: ...
