"""A DBN file as data for a backtest."""

import os
from typing import Any

import databento
import numpy as np
from nautilus_trader.adapters.databento.loaders import DatabentoDataLoader
from nautilus_trader.model.data import TradeTick
from nautilus_trader.model.identifiers import TradeId

from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.market.blocks import shows_book_before_fill
from foxrl.market.records import F_LAST, NANO, UNDEFINED_PRICE
from foxrl.nautilus.records import AGGRESSORS


def load_mbp10(path: str | os.PathLike[str], instrument: Any, vendor_id: int | None = None) -> list[Any]:
    """A DBN file's finished books, with the trades that NautilusTrader's own loader leaves out.

    `vendor_id` is Databento's instrument_id, for a file of several instruments.
    """
    file = user_path(os.fspath(path))
    store = databento.DBNStore.from_file(file)
    if store.schema != "mbp-10":
        raise FoxrlError(f"{file} holds {store.schema} records, and load_mbp10 needs mbp-10.")
    records = store.to_ndarray()
    is_ours = (records["instrument_id"] == vendor_id) | (vendor_id is None)
    books = np.unique(records[["instrument_id", "publisher_id"]][is_ours]).tolist()
    if len(books) != 1:
        raise FoxrlError(
            f"{file} has {len(books)} such books, as (instrument, publisher) {books[:8]}. "
            "Choose one with vendor_id=, in a file of one publisher."
        )
    depths = DatabentoDataLoader().from_dbn_file(file, instrument.id, instrument.price_precision)
    fields, data = records[["action", "side", "flags", "price", "size"]].tolist(), []
    for at in np.flatnonzero(is_ours):
        (action, side, flags, price, size), depth = fields[at], depths[at]
        is_trade = action == b"T" and size and price != UNDEFINED_PRICE
        if is_trade:
            terms = instrument.make_price(price / NANO), instrument.make_qty(size), AGGRESSORS[side]
            data.append(TradeTick(instrument.id, *terms, TradeId(str(at)), depth.ts_event, depth.ts_init))
        if flags & F_LAST and not (is_trade and side != b"N" and shows_book_before_fill(books[0][1])):
            data.append(depth)
    return data
