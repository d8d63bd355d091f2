"""What a file says besides its MBP-10 records."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from foxrl.market.records import NANO

WITHOUT_TS_RECV = (
    "lacks ts_recv, so ts_event is the clock. That hides the delay of the feed: raise latency_us."
)
_SPREAD_CLASSES = ("S", "T", "M")
DEFINITION_NUMBERS = (
    "min_price_increment",
    "unit_of_measure_qty",
    "min_price_increment_amount",
    "display_factor",
)
DEFINITION_TEXTS = ("raw_symbol", "asset", "instrument_class", "unit_of_measure", "currency")
MATCH_ALGORITHM = "match_algorithm"  # a table may lack it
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


class Definition(NamedTuple):
    instrument_id: int
    symbol: str
    parent: str | None  # of a future or a spread of futures
    is_spread: bool
    tick_nano: int | None
    point_value: float | None  # currency for a move of 1 in the price
    currency: str | None
    matching: str | None  # if it is known not to be first in, first out

    @classmethod
    def of(cls, instrument_id: int, fields: Mapping[str, Any]) -> "Definition":
        """`fields` are the vendor's, with numbers as plain floats, and NaN where undefined."""
        tick, quantity, amount, factor = (fields[name] for name in DEFINITION_NUMBERS)
        kind, is_index = fields["instrument_class"], fields["unit_of_measure"] in ("", "IPNT")
        # Grains are priced in cents and bonds in percent, where tick x quantity is 100 times too much.
        amounts = [amount, amount / factor if factor > 0 else amount]
        agrees = is_index or not amount > 0 or any(math.isclose(tick * quantity, value) for value in amounts)
        return cls(
            instrument_id,
            fields["raw_symbol"],
            f"{fields['asset']}.FUT" if fields["asset"] and kind in ("F", "S") else None,
            kind in _SPREAD_CLASSES,
            round(tick * NANO) if tick > 0 else None,
            quantity if quantity > 0 and agrees else None,
            fields["currency"] or None,
            _OTHER_MATCHING.get(fields.get(MATCH_ALGORITHM, "")),
        )


@dataclass
class Facts:
    names: list[Name] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)  # such as ES.FUT, if the request was for those
    definitions: list[Definition] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    has_ids: bool = True
    other_records: int = 0
    warnings: list[str] = field(default_factory=list)  # each follows the file's name
