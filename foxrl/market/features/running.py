"""One feature at work, with the checks on what it gives."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Feature, Rows
from foxrl.errors import FoxrlError
from foxrl.market.features.chunks import part_of
from foxrl.market.records import utc

_SINGLE_ROWS = 512
_ROUNDING = 1e-5  # of a column's size


class RunningFeature:
    """`names` are its columns as inputs. Only `basic` has no prefix."""

    SAVED = (("feature", object),)

    def __init__(self, name: str, build: Callable[[], Feature]) -> None:
        self.name, self._build, self.feature = name, build, build()
        columns = getattr(self.feature, "columns", None)
        signed = getattr(self.feature, "signed", None)
        if not isinstance(columns, list | tuple) or not columns or len(set(map(str, columns))) < len(columns):
            raise self._refusal("should have `columns`, a tuple of names that differ")
        if signed is None or isinstance(signed, str) or not set(signed) <= set(columns):
            raise self._refusal("should have `signed`, those of its columns that change sign for a seller")
        prefix = f"{name}." * (name != "basic")
        self.names, self.signed = ([f"{prefix}{column}" for column in some] for some in (columns, signed))

    def afresh(self) -> "RunningFeature":
        return RunningFeature(self.name, self._build)

    def compute(self, rows: Rows) -> NDArray[np.float32]:
        given, shape = np.asarray(self.feature.compute(rows)), (len(rows.time_ns), len(self.names))
        if given.shape != shape or given.dtype.kind not in "biuf":
            raise self._refusal(
                f"gave {given.dtype} of the shape {given.shape}, and should give numbers of the shape {shape}"
            )
        with np.errstate(over="ignore"):
            values = given.astype(np.float32)
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise self._refusal(
                f"gave {values[row, column]} as {self.names[column]} at {utc(rows.time_ns[row])}"
            )
        return values

    def check_causal(self, rows: Rows) -> None:
        """A row that comes alone has no future to look at, so its values must be those of a whole chunk."""
        count, whole = len(rows.time_ns), self.afresh().compute(rows)
        cuts = np.unique([*range(min(count, _SINGLE_ROWS)), *range(_SINGLE_ROWS, count, 97), count]).tolist()
        by_parts = self.afresh()
        parts = np.concatenate([by_parts.compute(part_of(rows, slice(*ends))) for ends in pairwise(cuts)])
        tolerance = _ROUNDING * np.abs(whole).max(0)
        for row, column in np.argwhere(np.abs(parts - whole) > tolerance)[:1]:
            until_then = self.afresh().compute(part_of(rows, slice(row + 1)))[row, column]
            raise self._refusal(
                f"looks ahead: {self.names[column]} changes with the rows that follow"
                if abs(until_then - whole[row, column]) > tolerance[column]
                else f"depends on the size of its chunks in {self.names[column]}. It should keep what it "
                "needs of the last chunk"
            )

    def _refusal(self, cause: str) -> FoxrlError:
        return FoxrlError(f"The feature {self.name} {cause}.")
