"""Gives decision rows their books and trades, as features take them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.features import Rows
from foxrl.market.core.library import DECLARED, call
from foxrl.market.records import DEPTH
from foxrl.market.rows import Market
from foxrl.market.sampling import FEATURES
from foxrl.native.library import address

_MOST_ROWS, _MOST_EVENTS = 1 << 13, 1 << 18  # of a chunk
_ADDRESSES, _CURSOR = map(DECLARED.struct, ("FeatureRows", "RowCursor"))


class Described:
    """Room for what the library makes of these rows. Features may only read it, since they all share it."""

    def __init__(self, sampled: NDArray[Any]) -> None:
        count = len(sampled)
        arrays = [np.zeros(count, np.int64), np.zeros(count, bool), *np.zeros((2, count, 2, DEPTH))]
        arrays += list(np.zeros((3, count)))
        basic = {name: np.ascontiguousarray(sampled[name]).view() for name in FEATURES}  # of one row, no copy
        for array in (*arrays, *basic.values()):
            array.flags.writeable = False
        self.rows = Rows._make([*arrays, basic])
        self.addresses, _ = addresses_of(self.rows)


def addresses_of(rows: Rows) -> tuple[NDArray[Any], list[NDArray[Any]]]:
    """`FeatureRows` of core/rows.h, and the arrays that it points to."""
    given = *rows[:-1], rows.basic["spread_ticks"], rows.basic["l1_imbalance"]
    arrays = list(map(np.ascontiguousarray, given, [np.int64, bool, *[np.float64] * len(given)]))
    return np.array([tuple(map(address, arrays))], _ADDRESSES), arrays


def chunks_of(market: Market) -> Iterator[Rows]:
    events = market.row_event
    cursor = np.array([(events[0], -1, market.units_a_tick)], _CURSOR)
    by_events = np.searchsorted(events, np.arange(events[0], events[-1], _MOST_EVENTS))
    for first, stop in pairwise(np.unique([*range(0, len(market), _MOST_ROWS), *by_events, len(market)])):
        wanted, sampled = range(cursor["event"][0], events[stop - 1] + 1), market.rows[first:stop]
        found, described = market.books.unpack([wanted]), Described(sampled)
        tape = np.ascontiguousarray(found.events, np.int32), np.ascontiguousarray(found.levels, np.int32)
        call("describe_rows", *tape, wanted.start, cursor, sampled, len(sampled), described.addresses)
        yield described.rows


def part_of(rows: Rows, part: slice) -> Rows:
    basic = {name: values[part] for name, values in rows.basic.items()}
    return Rows._make([*(array[part] for array in rows[:-1]), basic])
