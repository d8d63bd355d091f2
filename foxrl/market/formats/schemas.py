"""Databento's two schemas of order books."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from foxrl.market.formats.streams import BadFile
from foxrl.market.records import MBO, MBO_RTYPE, MBP10, RTYPE


class Schema(NamedTuple):
    name: str
    rtype: int
    layout: np.dtype

    @property
    def title(self) -> str:
        return self.name.upper()

    @property
    def loader(self) -> str:
        return self.name.replace("-", "")

    def refusal(self, path: Path, cause: str, found: str | None = None) -> BadFile:
        """Of a file that holds the schema `found`."""
        other = next((schema for schema in SCHEMAS if schema.name == found), None)
        way_out = f"Read it with loader={other.loader}. " if other else ""
        kind = OtherBooks if other == TEN_LEVELS else BadFile
        return kind(path, f"{cause} {way_out}loader={self.loader} needs schema={self.name}.")


class OtherBooks(BadFile):
    """Ten levels, which often lie beside the orders that they add up."""


SCHEMAS = TEN_LEVELS, ORDERS = Schema("mbp-10", RTYPE, MBP10), Schema("mbo", MBO_RTYPE, MBO)
