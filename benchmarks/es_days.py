"""Days that look like a batch download of ES.FUT: its size, its mix of books, and how well it compresses."""

from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from numba import njit

from foxrl.market.records import DAY_NS, DEPTH, F_LAST, blank_records
from tests.support.books import START_NS, TICK, dbn_bytes

RECORDS_A_DAY = 12_000_000
# Symbol, share of the records, price and tick.
BOOKS = [
    ("ESH4", 0.82, 19_200, TICK),
    ("ESM4", 0.12, 19_400, TICK),
    ("ESH4-ESM4", 0.03, 1000, TICK // 5),
    ("ESU4", 0.02, 19_600, TICK),
    ("ESM4-ESU4", 0.01, 990, TICK // 5),
]
_CHUNK = 50_000
_TRADE, _ADD, _CANCEL, _BUYER, _SELLER = b"TACBA"


def write_day(folder: Path, day: int, records: int = RECORDS_A_DAY) -> Path:
    """`day` counts from 0. A file that exists is kept."""
    path = folder / f"glbx-mdp3-202401{day + 1:02}.mbp-10.dbn.zst"
    if path.exists():
        return path
    random, chunk, start_ns = np.random.default_rng(day), blank_records(_CHUNK), START_NS + day * DAY_NS
    names, shares, bids, ticks = map(np.array, zip(*BOOKS, strict=True))
    sizes = random.integers(20, 200, (len(BOOKS), DEPTH, 2))
    symbols = {str(name): [id_] * 30 for id_, name in enumerate(names, 1)}
    header = dbn_bytes(chunk[:0], symbols, parent="ES.FUT", start=start_ns, end=start_ns + DAY_NS)
    chunk["publisher_id"], partial = 1, path.with_suffix(".partial")
    with zstandard.ZstdCompressor(write_checksum=True).stream_writer(partial.open("wb")) as file:
        file.write(header)
        for done in range(0, records, _CHUNK):
            pauses = random.lognormal(0, 2.5, _CHUNK).cumsum()  # bursty
            chunk["ts_recv"] = start_ns + (
                DAY_NS * (done + (_CHUNK - 1) * pauses / pauses[-1]) / records
            ).astype(np.int64)
            chunk["ts_in_delta"] = random.integers(12_000, 20_000, _CHUNK)
            chunk["ts_event"] = chunk["ts_recv"] - random.integers(100_000, 200_000, _CHUNK, np.uint64)
            chunk["sequence"] = done + np.arange(_CHUNK)
            chunk["instrument_id"] = 1 + random.choice(len(BOOKS), _CHUNK, p=shares)
            fields, levels, draws = (
                np.empty((_CHUNK, 6), np.int64),
                chunk["levels"],
                random.random((_CHUNK, 4)),
            )
            _evolve(
                chunk["instrument_id"], draws, bids, ticks, sizes, fields, levels["price"], levels["size"]
            )
            chunk["action"], chunk["side"] = fields[:, :2].T.astype(np.uint8).view("S1")
            chunk["flags"], chunk["depth"], chunk["price"], chunk["size"] = fields[:, 2:].T
            levels["count"] = levels["size"] // 3 + 1
            file.write(chunk.view(np.uint8))
    return partial.rename(path)


@njit(cache=True, nogil=True)
def _evolve(
    ids: Any, draws: Any, bids: Any, ticks: Any, sizes: Any, fields: Any, prices: Any, lots: Any
) -> None:
    """A record changes one level, or is a trade. When a best level empties, all twenty move."""
    for at, (kind, which, deep, amount) in enumerate(draws):
        book, side, depth, size = ids[at] - 1, int(2 * which), int(DEPTH * deep**3), 1 + int(12 * amount**3)
        is_trade, change = kind < 0.04, size if kind > 0.53 else -size
        depth *= not is_trade
        fields[at, 0] = _TRADE if is_trade else _ADD if change > 0 else _CANCEL
        fields[at, 1], fields[at, 2] = _BUYER if side == is_trade else _SELLER, F_LAST * (not is_trade)
        fields[at, 3], fields[at, 4], fields[at, 5] = (
            depth,
            ticks[book] * (bids[book] + side + (2 * side - 1) * depth),
            size,
        )
        queues = sizes[book]
        if not is_trade:
            queues[depth, side] = min(queues[depth, side] + change, 300 if depth else 60)
        if queues[0, side] <= 0:
            bids[book] += 2 * side - 1
            queues[:-1, side], queues[1:, 1 - side] = queues[1:, side].copy(), queues[:-1, 1 - side].copy()
            queues[-1, side], queues[0, 1 - side] = 100 + 9 * size, 9 + size
        queues[depth, side] = max(queues[depth, side], 1)
        for level in range(DEPTH):
            for each in range(2):
                prices[at, level, each] = ticks[book] * (bids[book] + each + (2 * each - 1) * level)
                lots[at, level, each] = queues[level, each]
