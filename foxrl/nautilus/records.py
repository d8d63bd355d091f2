"""NautilusTrader's books, trades and statuses as the DBN records that a policy takes."""

import struct
import zlib
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import databento_dbn as dbn
from nautilus_trader.model.enums import AggressorSide, MarketStatusAction
from nautilus_trader.model.objects import FIXED_PRECISION

from foxrl.config.sizes import size_text
from foxrl.deploy.units import InLots
from foxrl.errors import FoxrlError
from foxrl.market.records import DEPTH, F_LAST, F_MAYBE_BAD_BOOK, MBP10, RTYPE, UNDEFINED_PRICE

Levels = Sequence[tuple[int, int]]  # of one side, best first: raw prices and sizes

AGGRESSORS = {b"B": AggressorSide.BUYER, b"A": AggressorSide.SELLER, b"N": AggressorSide.NO_AGGRESSOR}
_LETTERS = {side: letter for letter, side in AGGRESSORS.items()}
_RAW_A_NANO = 10 ** (FIXED_PRECISION - 9)
_HEAD, _LEVELS = struct.Struct("<BB6xQqIccBxQ4xI"), struct.Struct("<" + "qqII8x" * DEPTH)  # of MBP10
_EMPTY = [UNDEFINED_PRICE, UNDEFINED_PRICE, 0, 0] * DEPTH
_NO_LEVELS = _LEVELS.pack(*_EMPTY)
_SHUT = "PRE_OPEN PRE_CROSS QUOTING HALT PAUSE SUSPEND CLOSE POST_CLOSE NOT_AVAILABLE_FOR_TRADING"
_IS_TRADING = {MarketStatusAction.TRADING: True} | {MarketStatusAction[name]: False for name in _SHUT.split()}


def lots_in(raw_size: int, lot_size: float) -> int:
    lots, rest = divmod(raw_size, _raw_a_lot(lot_size))
    if rest or lots >> 32:
        raise FoxrlError(
            f"NautilusTrader gave a size of {raw_size / 10**FIXED_PRECISION:g}, and the policy takes whole "
            f"lots of {size_text(lot_size)}, below 2^32. Train it with the instrument's loader.lot_size."
        )
    return lots


@cache
def _raw_a_lot(lot_size: float) -> int:
    return int(Decimal(str(lot_size)).scaleb(FIXED_PRECISION))


def book_record(bids: Levels, asks: Levels, flags: int, time_ns: int, number: int, lot_size: float) -> bytes:
    """Its `number` tells it from an equal book of the same time, which the policy would take for a repeat.

    F_SNAPSHOT is dropped. Some adapters set it on every book, and it would zero the order flow.
    """
    fields = _EMPTY.copy()
    for side, levels in enumerate((bids, asks)):
        for at, (price, size) in enumerate(levels):
            fields[4 * at + side], fields[4 * at + 2 + side] = price // _RAW_A_NANO, lots_in(size, lot_size)
    terms = UNDEFINED_PRICE, 0, b"M", b"N", F_LAST | flags & F_MAYBE_BAD_BOOK
    head = _HEAD.pack(MBP10.itemsize // 4, RTYPE, time_ns, *terms, time_ns, number % 2**32)
    return InLots(head + _LEVELS.pack(*fields))


def trade_record(tick: Any, lot_size: float) -> bytes:
    """Its sequence comes from its id, so that only the same trade counts as a repeat."""
    terms = (
        tick.price.raw // _RAW_A_NANO,
        lots_in(tick.size.raw, lot_size),
        b"T",
        _LETTERS[tick.aggressor_side],
        0,
    )
    sequence = zlib.crc32(tick.trade_id.value.encode()) or 1
    head = _HEAD.pack(MBP10.itemsize // 4, RTYPE, tick.ts_event, *terms, tick.ts_init, sequence)
    return InLots(head + _NO_LEVELS)


def is_trading(status: Any) -> bool | None:
    """None if the status does not tell. Many adapters give only the action."""
    return _IS_TRADING.get(status.action) if status.is_trading is None else bool(status.is_trading)


def status_record(is_open: bool, time_ns: int) -> bytes:
    state: Any = dbn.TriState.YES if is_open else dbn.TriState.NO
    return bytes(dbn.StatusMsg(0, 0, time_ns, time_ns, is_trading=state))
