"""Converts between a gateway, which speaks the data's own unit, and a policy, which counts whole lots."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from foxrl.config.sizes import lots_in, size_of
from foxrl.deploy.decisions import Decision, Request
from foxrl.errors import FoxrlError
from foxrl.market.records import ASK, BID, DAY_NS, DEPTH, END_OF_TIME_NS, F_LAST, MBP10, NANO, RTYPE
from foxrl.market.records import UNDEFINED_PRICE as NO_PRICE
from foxrl.market.streaming import RowStream, bytes_of_record
from foxrl.native.structs import struct_of

_PACK = struct_of(MBP10).pack
_AGGRESSORS = {"buy": b"B", "sell": b"A"}
_COLUMNS = {
    side: [(f"{name}_price_{level}", f"{name}_size_{level}") for level in range(1, DEPTH + 1)]
    for side, name in ((BID, "bid"), (ASK, "ask"))
}
_MOST_SHOWN, _ROUNDING = 2**31 - 1, 1e-6  # lots
_EPOCH = datetime.fromtimestamp(0, UTC)


class InLots(bytes):
    """A record whose sizes are whole lots already."""


class Units:
    """`zone` is that of a plain record's time, if the time has none."""

    def __init__(self, lot_size: float, tick_nano: int, zone: tzinfo) -> None:
        self.lot_size, self._tick_nano, self._zone = lot_size, tick_nano, zone

    def lots(self, size: Any, name: str) -> Any:
        """What is no number stays as it is, and is refused where it is used."""
        if self.lot_size == 1 or not isinstance(size, Real | Decimal) or not math.isfinite(size):
            return size
        if abs(float(size)) < _ROUNDING * self.lot_size:  # a sum of floats
            return 0
        return int(math.copysign(lots_in(abs(float(size)), self.lot_size, name), float(size)))

    def size(self, lots: Any) -> Any:
        return lots if self.lot_size == 1 else size_of(lots, self.lot_size)

    def requests(self, requests: tuple[Request, ...]) -> tuple[Request, ...]:
        if self.lot_size == 1:
            return requests
        return tuple(request._replace(lots=self.size(request.lots)) for request in requests)

    def decision(self, decided: Decision | None) -> Decision | None:
        if self.lot_size == 1 or decided is None:
            return decided
        orders = tuple(order._replace(lots=self.size(order.lots)) for order in decided.orders)
        requests = self.requests(decided.requests)
        return replace(decided, orders=orders, position=self.size(decided.position), requests=requests)

    def record(self, given: Any, stream: RowStream) -> Any:
        """Of Databento, or a plain book or trade, as the stream takes it."""
        if hasattr(given, "keys"):
            return self._plain(given, stream)
        if hasattr(given, "_asdict"):
            return self._plain(given._asdict(), stream)
        if self.lot_size == 1 or isinstance(given, InLots) or (raw := bytes_of_record(given))[1] != RTYPE:
            return given
        record = np.frombuffer(bytearray(raw), MBP10)
        record["size"] = np.minimum(record["size"] / self.lot_size + _ROUNDING, _MOST_SHOWN)
        shown = np.ceil(record["levels"]["size"] / self.lot_size - _ROUNDING)
        record["levels"]["size"] = np.minimum(shown, _MOST_SHOWN)
        return record

    def _plain(self, row: Mapping[str, Any], stream: RowStream) -> bytes:
        """A part of a lot counts against us: a level is rounded up, and a trade down."""
        try:
            time_ns = self._time_ns(row["time"])
            if "bids" in row or "bid_price_1" in row:
                terms, sides = (
                    (NO_PRICE, 0, b"M", b"N", F_LAST),
                    [self._levels(row, side) for side in (BID, ASK)],
                )
            else:
                price, lots = _nano(row["price"]), int(self._exact_lots(row["size"]) + _ROUNDING)
                terms, sides = (
                    (price, lots, b"T", self._aggressor(row.get("side"), price, stream), 0),
                    [[], []],
                )
        except (KeyError, TypeError, ValueError, ArithmeticError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise FoxrlError(
                f"This is no plain book or trade: {cause}. A book has time, and bids and asks as (price, "
                "size), or bid_price_1, bid_size_1, ask_price_1, ask_size_1 and so on. A trade has time, "
                "price, size and perhaps side."
            ) from None
        bids, asks = ([*levels, *[(NO_PRICE, 0)] * DEPTH][:DEPTH] for levels in sides)
        levels = (
            part
            for bid, ask in zip(bids, asks, strict=True)
            for part in (bid[0], ask[0], bid[1], ask[1], 0, 0)
        )
        instrument, publisher = stream.book or (0, 0)
        return _PACK(
            MBP10.itemsize // 4, RTYPE, publisher, instrument, time_ns, *terms, 0, time_ns, 0, 0, *levels
        )

    def _levels(self, row: Mapping[str, Any], side: int) -> list[tuple[int, int]]:
        if "bids" in row:
            given = row["bids" if side == BID else "asks"]
        else:
            given = [(row[price], row[size]) for price, size in _COLUMNS[side] if price in row]
        levels = [
            (_nano(price), math.ceil(self._exact_lots(size) - _ROUNDING))
            for price, size, *_ in given
            if not (_is_missing(price) or _is_missing(size))
        ]
        return sorted((level for level in levels if level[1]), reverse=side == BID)

    def _exact_lots(self, size: Any) -> float:
        if not 0 <= float(size) < math.inf:
            raise ValueError(f"its size is {size}")
        return min(float(size) / self.lot_size, _MOST_SHOWN)

    def _aggressor(self, side: Any, price: int, stream: RowStream) -> bytes:
        """Without one, a trade at or beyond a quote of the last book has taken that quote."""
        if isinstance(side, str) and side.lower() in _AGGRESSORS:
            return _AGGRESSORS[side.lower()]
        if not (_is_missing(side) or side == "unknown"):
            raise ValueError(f"its side is {side!r}, and not buy or sell")
        bid, ask = (ticks * self._tick_nano for ticks in stream.tape.touch)
        return (
            b"N"
            if stream.is_broken or not stream.book_ns or bid < price < ask
            else b"B"
            if price >= ask
            else b"A"
        )

    def _time_ns(self, time: Any) -> int:
        if isinstance(time, datetime):
            since = (time if time.tzinfo else time.replace(tzinfo=self._zone)) - _EPOCH
            time = since // timedelta(microseconds=1) * 1000 + getattr(time, "nanosecond", 0)
        if not isinstance(time, Integral) or not 365 * DAY_NS < int(time) < END_OF_TIME_NS:
            raise ValueError(f"its time is {time!r}, and not a datetime or nanoseconds since 1970")
        return int(time)


def _is_missing(value: Any) -> bool:
    with suppress(TypeError):
        return value is None or math.isnan(value)
    return False


def _nano(price: Any) -> int:
    """By its decimal digits, which a product of floats would lose above a million."""
    if abs(nano := round(Decimal(str(price)) * NANO)) >= NO_PRICE:
        raise ValueError(f"its price is {price}")
    return nano
