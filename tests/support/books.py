"""Hand-made and random MBP-10 records, and files of them. Prices are given in ticks."""

from bisect import bisect
from datetime import date
from functools import cache
from itertools import accumulate
from types import SimpleNamespace

import databento_dbn
import numpy as np
import zstandard

from foxrl.market.records import ASK, BID, F_LAST, MBP10, NANO, blank_records
from foxrl.market.synthetic import SYNTHETIC_MARKETS
from foxrl.slots import Command

TICK = NANO // 4
START_NS = 1_704_067_200 * NANO  # 2024-01-01
MS = 1_000_000
HOUR_MS, DAY_MS = 3_600_000, 86_400_000
# Tables of actions with several legs. The first fits in a byte a command, and the second does not.
_BID, _OFFER = Command("limit", 1), Command("limit", -1)
_KEEP, _CANCEL = Command("keep"), Command("cancel")
QUOTES = [
    _KEEP,
    (_BID, _OFFER),
    (_BID._replace(depth=1), _OFFER),
    (_BID, _CANCEL),
    (_KEEP, _BID),
    (_CANCEL, Command("market")),
]
LADDER = [
    _KEEP,
    (_BID, _BID._replace(lots=2), _BID._replace(ticks=-1, lots=5)),
    (_KEEP, _BID._replace(spread_percent=50), _CANCEL),
    (_BID._replace(spread_percent=100, ticks=1, lots=9), _KEEP, _OFFER._replace(depth=2)),
    (_KEEP, _KEEP, Command("market", 1, 4)),
]
_BLANK = blank_records(1)


def book(bids, asks, at=None, flags=F_LAST, instrument=1):
    """`bids` and `asks` map prices to sizes, best first. `at` is in ms."""
    record = _BLANK.copy()
    record["flags"], record["instrument_id"], record["publisher_id"] = flags, instrument, 1
    record["ts_recv"] = 0 if at is None else START_NS + round(at * MS)
    prices, sizes = record["levels"]["price"][0], record["levels"]["size"][0]
    for side, levels in ((BID, bids), (ASK, asks)):
        prices[: len(levels), side] = [price * TICK for price in levels]
        sizes[: len(levels), side] = list(levels.values())
    return record


def trade(price, lots, side, at=None, instrument=1):
    """`side` is the aggressor's: B, A or N."""
    record = book({}, {}, at, flags=0, instrument=instrument)
    record["action"], record["side"], record["price"], record["size"] = b"T", side, round(price * TICK), lots
    return record


def still(price, at=None, instrument=1):
    return book({price: 5}, {price + 1: 5}, at, instrument=instrument)


def in_time_order(*records):
    """Records without a time come a millisecond after the one before."""
    joined, clock = np.frombuffer(bytearray().join(map(bytes, records)), MBP10), START_NS - MS
    for record in joined:
        record["ts_recv"] = record["ts_event"] = clock = int(record["ts_recv"]) or clock + MS
    return joined


def rough_books(seed, count=600, around=100):
    """Thin, gappy and bursty, with crossed and one-sided books and trades off the grid or without a side."""
    return _rough_books(seed, count, around).copy()


@cache
def _rough_books(seed, count, around):
    random, records, bid, clock = np.random.default_rng(seed), [], around, 0.0

    def pick(options, chances=None):
        """As `random.choice` does, but sooner."""
        if chances is None:
            return options[random.integers(len(options))]
        return options[bisect(list(accumulate(chances[:-1])), random.random())]

    def levels(best, direction):
        depth = pick([0, 1, 3, 10], [0.02, 0.08, 0.2, 0.7])
        offsets = [0, *accumulate(1 + (step == 3) for step in random.integers(4, size=9).tolist())][:depth]
        sizes = random.integers(1, 9, depth).tolist()
        return {best + direction * offset: size for offset, size in zip(offsets, sizes, strict=True)}

    for _ in range(count):
        clock += pick([0, 0.1, 1, 5])
        for _ in range(pick([0, 0, 1, 2])):
            price = bid + pick([-1, 0, 0, 0, 0.5, 1, 1, 1, 2])
            records.append(trade(price, random.integers(1, 9), pick("AABBN"), clock))
        bid += pick([-12, -1, 0, 1, 12], [0.005, 0.1, 0.79, 0.1, 0.005])
        spread = pick([-1, 0, 1, 2], [0.02, 0.02, 0.8, 0.16])
        records.append(book(levels(bid, -1), levels(bid + spread, 1), clock))
    return in_time_order(*records)


def mirrored(records):
    """The same books seen from the other side: every buy is a sell."""
    flipped, levels = records.copy(), records["levels"]
    flipped["levels"]["price"] = np.where(levels["size"] > 0, -levels["price"], levels["price"])[..., ::-1]
    flipped["levels"]["size"] = levels["size"][..., ::-1]
    flipped["price"] = -records["price"]
    flipped["side"] = np.select([records["side"] == b"A", records["side"] == b"B"], [b"B", b"A"], b"N")
    return flipped


def dbn_bytes(records, symbols=None, version=3, ts_out=False, schema="mbp-10", parent=None, **header):
    """`symbols` maps a name to its instrument id, or ids, on each day from 1 January."""
    mappings = [
        SimpleNamespace(
            raw_symbol=name,
            intervals=[
                SimpleNamespace(
                    start_date=date(2024, 1, day), end_date=date(2024, 1, day + 1), symbol=str(id_)
                )
                for day, of_the_day in enumerate(ids, 1)
                for id_ in np.atleast_1d(of_the_day)
            ],
        )
        for name, ids in ({"ESH4": [1]} if symbols is None else symbols).items()
    ]
    header = databento_dbn.Metadata(
        dataset="GLBX.MDP3",
        symbols=[parent] if parent else [mapping.raw_symbol for mapping in mappings],
        stype_in=databento_dbn.SType.PARENT if parent else databento_dbn.SType.RAW_SYMBOL,
        stype_out=databento_dbn.SType.INSTRUMENT_ID,
        schema=schema and databento_dbn.Schema(schema),
        mappings=mappings,
        ts_out=ts_out,
        version=version,
        **{"start": START_NS} | header,
    ).encode()
    body = np.frombuffer(records.tobytes(), np.uint8).reshape(len(records), records.itemsize)
    if ts_out:
        body = np.pad(body, ((0, 0), (0, 8)), constant_values=7)
        body[:, 0] += 2
    return header + body.tobytes()


def zstd(data, frame_bytes=None):
    step, compressor = frame_bytes or len(data), zstandard.ZstdCompressor(write_checksum=True)
    return b"".join(compressor.compress(data[at : at + step]) for at in range(0, len(data), step))


def days_of_trading(days, events):
    """The clear market, from 15:00 UTC on each day."""
    records = [np.concatenate(list(SYNTHETIC_MARKETS["clear"].chunks(events, day))) for day in range(days)]
    for day, books in enumerate(records):
        books["ts_recv"] = books["ts_event"] = (
            books["ts_recv"] - books["ts_recv"][0] + START_NS + (day * DAY_MS + 15 * HOUR_MS) * MS
        )
        books["instrument_id"] = books["publisher_id"] = 1
    return np.concatenate(records)
