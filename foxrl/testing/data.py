"""The contracts of loaders, readers and of tables of actions."""

from dataclasses import replace

import numpy as np

from foxrl.contracts.data import Feed
from foxrl.files import user_path
from foxrl.market.dataset.file_loader import FileLoader
from foxrl.market.dataset.folder import find_files
from foxrl.market.records import DAY_NS, MBO, MBP10
from foxrl.market.rows import SWAPPED_RATIO, Market, build_market
from foxrl.sim.commands import any_limit_order, command_table
from foxrl.testing.parts import Build, require

_YEAR_NS = 365 * DAY_NS


def check_loader(build: Build) -> None:
    """It reads all the data twice."""
    first, second = _market(build), _market(build)
    require(len(first), "It should give at least one row")
    require(np.array_equal(first.rows, second.rows), "It should give the same records each time")
    if alpha := first.feed.alpha:
        times = first.row_ns
        whole, early = np.asarray(alpha(times)), np.asarray(alpha(times[: len(times) // 2 + 1]))
        require(
            whole.shape == times.shape and np.isfinite(whole).all(),
            "The alpha should give a finite logit for each time",
        )
        require(
            np.allclose(whole[: len(early)], early), "The alpha at a time should not depend on later times"
        )


def check_reader(build: Build) -> None:
    """A `FileLoader`, with the `path` of a small file or folder. Unlike a run, it passes the cache by."""
    reader = build()
    require(isinstance(reader, FileLoader), "It should inherit foxrl.slots.FileLoader")
    for path in find_files(user_path(reader.path), reader.holds, reader.suffixes):
        first, second = ([np.array(chunk) for chunk in reader.records(path)] for _ in range(2))
        require(
            first and {chunk.dtype for chunk in first} in ({MBP10}, {MBO}),
            "`records` should give arrays of foxrl.slots.MBP10, or of MBO",
        )
        records = np.concatenate(first)
        require(np.array_equal(records, np.concatenate(second)), "It should give the same records each time")
        times, trades = records["ts_recv"].astype(np.int64), records[records["action"] == b"T"]
        require(times.min() > _YEAR_NS, "`ts_recv` should be in nanoseconds since 1970")
        require(np.isin(trades["side"], [b"B", b"A", b"N"]).all(), "A trade's side should be B, A or N")
    market = reader.open()
    require(len(market), "It should give at least one row")
    counts = reader.survey(market.books.slices, market.feed.tick_nano).counts
    require(
        counts["crossed"] <= counts["tradable"],
        "Bids should come first in each level, and lie below the asks",
    )
    require(
        counts["at_own_quote"] <= SWAPPED_RATIO * max(counts["at_far_quote"], 1),
        "A trade's side should be the aggressor's",
    )


def _market(build: Build) -> Market:
    opened = build().open()
    if isinstance(opened, Market):
        return opened
    require(isinstance(opened, Feed), "`open` should give a foxrl.slots.Feed")
    chunks = [chunk.copy() for chunk in opened.chunks]
    require(
        chunks and all(chunk.dtype in (MBP10, MBO) for chunk in chunks),
        "Chunks should be arrays of foxrl.market.records.MBP10, or of MBO",
    )
    return build_market(replace(opened, chunks=chunks))


def check_actions(build: Build) -> None:
    table = build()
    orders = tuple(table.orders)
    require(orders, "`orders` should not be empty")
    commands = command_table(orders)
    require(len(np.unique(commands, axis=0)) == len(orders), "Each order should stand once")
    require(
        any_limit_order(orders) == ("limit orders" in getattr(table, "provides", ())),
        'It should provide "limit orders" if and only if it has some',
    )
