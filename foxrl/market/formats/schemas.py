"""Databento's schemas of order books."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from foxrl.market.formats.streams import BadFile
from foxrl.market.records import DEPTH, MBO, MBO_RTYPE, MBP10, NANO, RTYPE

# Every schema of one level has its fields where MBP-10 does. One on a clock leaves the action blank.
_ONE_LEVEL = np.dtype([*MBP10.descr[:-1], ("levels", MBP10["levels"].base, (1,))])
ON_TRADES = ("tbbo", "tcbbo")
NO_QUOTES = "shows no quote between trades, so nothing tells what an order would have met. Get schema=mbp-1."


class Schema(NamedTuple):
    name: str
    rtype: int
    layout: np.dtype
    interval_ns: int = 0  # between its samples, if it has not every event
    is_consolidated: bool = False

    @property
    def title(self) -> str:
        return self.name.upper()

    @property
    def loader(self) -> str:
        return "mbo" if self.layout == MBO else "mbp10"

    @property
    def depth(self) -> int:
        return 1 if self.layout == _ONE_LEVEL else DEPTH

    @property
    def family(self) -> tuple["Schema", ...]:
        """All that its loader reads, the fullest first."""
        return tuple(schema for schema in BOOK_SCHEMAS if schema.loader == self.loader)

    def refusal(self, path: Path, cause: str, found: str | None = None) -> BadFile:
        """Of a file that holds the schema `found`."""
        if found in ON_TRADES:
            return BadFile(path, f"holds {found.upper()}, which {NO_QUOTES}")
        other = next((schema for schema in BOOK_SCHEMAS if schema.name == found), None)
        way_out = f"Read it with loader={other.loader}. " if other else ""
        kind = OtherBooks if other == TEN_LEVELS else BadFile
        needs = "mbo" if self == ORDERS else "mbp-10, mbp-1, bbo-1s or bbo-1m"
        return kind(path, f"{cause} {way_out}loader={self.loader} needs schema={needs}.")


class OtherBooks(BadFile):
    """Ten levels, which often lie beside the orders that they add up."""


SCHEMAS = TEN_LEVELS, ORDERS = Schema("mbp-10", RTYPE, MBP10), Schema("mbo", MBO_RTYPE, MBO)
TOP_SCHEMAS = (
    Schema("mbp-1", 1, _ONE_LEVEL),
    Schema("cmbp-1", 177, _ONE_LEVEL, is_consolidated=True),
    Schema("bbo-1s", 195, _ONE_LEVEL, NANO),
    Schema("cbbo-1s", 192, _ONE_LEVEL, NANO, is_consolidated=True),
    Schema("bbo-1m", 196, _ONE_LEVEL, 60 * NANO),
    Schema("cbbo-1m", 193, _ONE_LEVEL, 60 * NANO, is_consolidated=True),
)
BOOK_SCHEMAS = (*SCHEMAS, *TOP_SCHEMAS)
