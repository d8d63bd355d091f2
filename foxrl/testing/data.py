"""The contracts of loaders and of tables of actions."""

from dataclasses import replace

import numpy as np

from foxrl.contracts.data import Feed
from foxrl.errors import FoxrlError
from foxrl.market.records import MBO, MBP10
from foxrl.market.rows import Market, build_market
from foxrl.sim.commands import any_limit_order, command_table
from foxrl.testing.parts import Build, require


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
    try:
        return build_market(replace(opened, chunks=chunks))
    except FoxrlError as error:
        raise AssertionError(str(error)) from error


def check_actions(build: Build) -> None:
    table = build()
    orders = tuple(table.orders)
    require(orders, "`orders` should not be empty")
    try:
        commands = command_table(orders)
    except FoxrlError as error:
        raise AssertionError(str(error)) from error
    require(len(np.unique(commands, axis=0)) == len(orders), "Each order should stand once")
    require(
        any_limit_order(orders) == ("limit orders" in getattr(table, "provides", ())),
        'It should provide "limit orders" if and only if it has some',
    )
