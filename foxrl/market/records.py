"""The records in which loaders hand over a book: MBP-10 has ten levels, and MBO one order."""

from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.core.library import DECLARED

DEPTH, BID, ASK, UNDEFINED_PRICE = map(DECLARED.constant, ("DEPTH", "BID", "ASK", "UNDEFINED_PRICE"))
NANO = DECLARED.constant("NANO")  # price units a point, and nanoseconds a second
HOUR_NS = 3600 * NANO
DAY_NS = 86_400 * NANO
END_OF_TIME_NS = 2**62  # in the year 2116
CHUNK_RECORDS = 8192

F_LAST, F_SNAPSHOT, F_MAYBE_BAD_BOOK = map(DECLARED.constant, ("F_LAST", "F_SNAPSHOT", "F_MAYBE_BAD_BOOK"))
F_TOB, F_MBP, F_BAD_TS_RECV = 64, 16, 8

RTYPE, MBO_RTYPE = 10, 160
_LEVEL = np.dtype([("price", "<i8", 2), ("size", "<u4", 2), ("count", "<u4", 2)])  # each [BID, ASK]
MBP10 = np.dtype(
    [
        ("length", "u1"),
        ("rtype", "u1"),
        ("publisher_id", "<u2"),
        ("instrument_id", "<u4"),
        ("ts_event", "<u8"),
        ("price", "<i8"),
        ("size", "<u4"),
        ("action", "S1"),
        ("side", "S1"),
        ("flags", "u1"),
        ("depth", "u1"),
        ("ts_recv", "<u8"),
        ("ts_in_delta", "<i4"),
        ("sequence", "<u4"),
        ("levels", _LEVEL, DEPTH),
    ]
)
MBO = np.dtype(
    [
        *MBP10.descr[:5],
        ("order_id", "<u8"),
        ("price", "<i8"),
        ("size", "<u4"),
        ("flags", "u1"),
        ("channel_id", "u1"),
        ("action", "S1"),
        ("side", "S1"),
        ("ts_recv", "<u8"),
        ("ts_in_delta", "<i4"),
        ("sequence", "<u4"),
    ]
)

Records = NDArray[Any]


def blank_records(count: int) -> Records:
    """Valid records of an empty book."""
    record = np.zeros(1, MBP10)
    record["length"] = MBP10.itemsize // 4
    record["rtype"] = RTYPE
    record["action"] = b"M"
    record["side"] = b"N"
    record["levels"]["price"] = UNDEFINED_PRICE
    return record.repeat(count)


def blank_orders(count: int) -> Records:
    """Valid MBO records that change nothing."""
    records = np.zeros(count, MBO)
    records["length"], records["rtype"] = MBO.itemsize // 4, MBO_RTYPE
    records["action"] = records["side"] = b"N"
    return records


def has_order_ids(records: Records) -> bool:
    return "order_id" in (records.dtype.names or ())


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def utc(time_ns: int) -> str:
    return f"{np.datetime64(int(time_ns), 'ns').astype('datetime64[ms]')}Z"
