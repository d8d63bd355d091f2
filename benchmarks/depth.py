"""Whether books that show few levels flatter a resting order.

    python -m benchmarks.depth FILE ... [--rest 600]

Each file is order-by-order data. Its books are cut down to one level and to five, and given to foxrl as
MBP-10 records. Orders of one lot rest at and behind the touch, and are compared with the same orders in
the exact queues of the whole data.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.fifo import simulated, starts_in
from benchmarks.loading import load
from foxrl.fills.queues import EXACT, QueueModel
from foxrl.market.events import BOOK, PRICE, SIZE, TRADE_HALF_TICKS, TRADE_LOTS
from foxrl.market.recognising import loader_for
from foxrl.market.records import F_LAST, blank_records
from foxrl.market.rows import Market, build_market

DEPTHS, TICKS_BEHIND = (1, 5), (0, 1, 3, 8)


def cut_down(market: Market, depth: int) -> Market:
    """Nothing tells foxrl how deep these records see."""
    events, tick = market.books.unpack([range(market.books.events)]), market.feed.tick_nano
    lots, records = events.events[:, TRADE_LOTS], blank_records(len(events.events))
    levels = events.levels[events.events[:, BOOK], :, :depth].astype(np.int64).swapaxes(1, 2)
    records["ts_recv"], records["flags"] = events.event_ns, F_LAST * (lots == 0)
    records["levels"]["price"][:, :depth] = levels[..., PRICE] * tick
    records["levels"]["size"][:, :depth] = levels[..., SIZE]
    records["action"], records["side"] = np.where(lots, b"T", b"M"), np.where(lots > 0, b"B", b"A")
    records["price"] = events.events[:, TRADE_HALF_TICKS].astype(np.int64) * tick // 2
    records["size"] = np.abs(lots)
    return build_market(replace(market.feed, chunks=[records]))


def fill_times(market: Market, is_exact: bool, times_ns: np.ndarray, rest: int, ticks: int) -> np.ndarray:
    """0 where the order does not fill."""
    starts = np.searchsorted(market.row_ns, times_ns, "right") - 1
    fills = simulated(market, EXACT if is_exact else QueueModel(), starts, rest, 1, 0, -ticks)
    return np.array([min(each, default=0) for each in fills])


def compare(whole: Market, rest: int) -> None:
    times_ns = whole.row_ns[starts_in(whole, 2 * rest)]
    print(f"  {2 * len(times_ns):,} orders at each price")
    print("  levels  ticks behind  true fills  fills  share of true fills  sooner  later")
    for depth in DEPTHS:
        shallow = cut_down(whole, depth)
        for ticks in TICKS_BEHIND:
            truth, ours = (
                fill_times(each, each is whole, times_ns, rest, ticks) for each in (whole, shallow)
            )
            sooner, later = (
                np.mean((one > 0) & ((one < other) | (other == 0)))
                for one, other in ((ours, truth), (truth, ours))
            )
            print(
                f"  {depth:6}  {ticks:12}  {np.mean(truth > 0):10.1%}  {np.mean(ours > 0):5.1%}  "
                f"{np.mean(ours[truth > 0] > 0):19.1%}  {sooner:6.1%}  {later:5.1%}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rest", type=int, default=600)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for file in given.files:
        print(file.name)
        compare(load(file, None, loader=loader_for(file), snapshot_interval=1), given.rest)
