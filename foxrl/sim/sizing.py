"""A task's sizes, from its settings to whole lots of one market."""

import logging
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from foxrl.config.sizes import is_share, lots_in, share_in, size_of, size_text
from foxrl.errors import FoxrlError
from foxrl.market.events import TRADE_LOTS
from foxrl.market.rows import Market
from foxrl.market.splits import span_of

log = logging.getLogger(__name__)

MOST_LOTS_A_SIZE = 25_000_000  # five times this, as in the stress table, still fits a command
_STRETCHES = 512

Sizes = Mapping[str, float | str]  # by the task's key, without those that are null


def usual_volume(market: Market, rows: range, horizon: int) -> float:
    """The median of the lots that trade within the horizon, over stretches spread evenly in these rows."""
    starts, event = span_of(market, rows, horizon).spread_starts(_STRETCHES), market.row_event
    stretches = (market.books.unpack([range(event[at], event[at + horizon] + 1)]) for at in starts)
    return float(np.median([np.abs(each.events[1:, TRADE_LOTS]).sum(dtype=np.int64) for each in stretches]))


def in_lots(
    sizes: Sizes,
    market: Market,
    horizon: int,
    training: range | None,
    trained: Mapping[str, Any] | None = None,
) -> dict[str, int]:
    """A share is of the `training` rows' volume. Without those, a `trained` policy keeps its own sizes."""
    lot_size, lots = market.feed.lot_size, dict[str, int]()
    volume = cache(lambda: usual_volume(market, training, horizon) if training and market.has_queues else 0)
    for key, size in sizes.items():
        setting = f"task.{key}={size_text(size)}"
        given, stored = trained["sizes"].get(key, (None, 0)) if trained else (None, 0)
        if trained and given == size and not (is_share(size) and training):
            lots[key] = max(round(stored * trained["lot_size"] / lot_size), 1)
        elif not is_share(size):
            lots[key] = lots_in(float(size), lot_size, f"task.{key}")
        elif volume():
            lots[key] = max(round(share_in(size) * volume()), 1)
        else:
            raise FoxrlError(f"{setting} is a share of the usual volume, {_why_none(market, training)}")
        if lots[key] > MOST_LOTS_A_SIZE:
            raise FoxrlError(
                f"{setting} is {lots[key]:,} lots of {size_text(lot_size)}, and the limit is "
                f"{MOST_LOTS_A_SIZE:,}. Lower it, or raise loader.lot_size."
            )
    if training and (shares := {key: size for key, size in sizes.items() if is_share(size)}):
        log.info(
            "Sizes: the training span usually trades %s within the horizon, so %s",
            f"{size_of(round(volume()), lot_size):,}",
            " and ".join(
                f"task.{key}={size} is {size_text(size_of(lots[key], lot_size))}"
                for key, size in shares.items()
            ),
        )
    return lots


def _why_none(market: Market, training: range | None) -> str:
    if not training:
        return "which only a training span may show, and other data has none. Give a size."
    if not market.has_queues:
        return "and bars show none. Give a size."
    return "and most stretches of the training span have no trade. Give a size, or raise horizon."
