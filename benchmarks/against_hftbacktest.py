"""One-lot fills beside those of hftbacktest, an independent simulator, on the same events.

    python -m venv oracle && oracle/bin/pip install hftbacktest==2.4.4     # it needs an older numpy
    python -m benchmarks.against_hftbacktest oracle/bin/python FILE_OR_FOLDER ...

Orders join the touch and the second level, on both sides, at every tenth finished book, and rest for 600.
Both simulators get the tradable books and the trades with a side. Time is counted in events, so that none
are tied.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.loading import load
from foxrl.fills.hazard_fit import probe_orders
from foxrl.fills.queues import queue_models
from foxrl.market.events import PRICE, SIZE, Events
from foxrl.market.records import ASK, BID, DEPTH
from foxrl.market.rows import Market
from foxrl.market.splits import span_of

EVERY, REST = 10, 600
SIDES = {1: BID, -1: ASK}
CLOCK = 10  # ticks of the oracle's clock an event


def oracle_feed(events: Events) -> Any:
    """Time, whether it is a trade, side, price and lots. Sizes are absolute, and come after their trades."""
    feed, told, traded = [], {side: dict[int, int]() for side in SIDES}, set()
    for index, (book, half_ticks, lots) in enumerate(events.events.tolist()):
        time, levels = CLOCK * (index + 1), events.levels[book]
        if not (levels[:, 0, SIZE].all() and levels[BID, 0, PRICE] < levels[ASK, 0, PRICE]):
            continue
        if lots:
            side = int(np.sign(lots))
            # It has no prices between ticks. One tick less far reaches the same orders, and no queue.
            is_between = half_ticks % 2
            feed.append((time, 1, side, (half_ticks + side * is_between) // 2, abs(lots) * (not is_between)))
            traded.add((-side, half_ticks // 2))
            continue
        changes = []
        for side, book_side in SIDES.items():
            shown = {price: size for price, size in levels[book_side].tolist() if size}
            deepest = side * levels[book_side, -1, PRICE] if len(shown) == DEPTH else -np.inf
            now = {price: 0 for price in told[side] if side * price >= deepest} | shown
            for price, size in now.items():
                if size != told[side].get(price) or (side, price) in traded:
                    changes.append((time, 0, side, price, size))
            told[side] = {price: size for price, size in (told[side] | now).items() if size}
        feed += sorted(changes, key=lambda change: change[-1] > 0)  # so that it is never crossed on the way
        traded.clear()
    return np.array([*feed, (CLOCK * (len(events.events) + 9), 1, 1, 0, 0)])


def compare(python: str, market: Market, model: str, folder: Path) -> str:
    starts = span_of(market, range(len(market)), REST + 1).starts[::EVERY]
    kinds = [(side, depth) for side in SIDES for depth in range(2)]
    rested = [probe_orders(market, queue_models()[model], starts, *kind, REST) for kind in kinds]
    price, ours = (
        np.concatenate([getattr(probes, name) for probes in rested]) for name in ("price", "filled_at")
    )
    side, start = np.repeat([side for side, _ in kinds], len(starts)), np.tile(starts, len(kinds))

    row_time, number = CLOCK * (market.row_event - market.row_event[0] + 1), np.arange(len(start))
    actions = np.concatenate(
        [
            np.column_stack([row_time[start] + 3, number, side, price]),
            np.column_stack([row_time[start + REST] + 3, number, 0 * side, price]),
        ]
    )
    feed = oracle_feed(market.books.unpack([range(market.row_event[0], market.row_event[-1] + 1)]))
    np.savez(folder / "given.npz", feed=feed, actions=actions[np.argsort(actions[:, 0], kind="stable")])
    oracle = Path(__file__).with_name("hftbacktest_oracle.py")
    subprocess.run([python, "-P", oracle, folder / "given.npz", model, folder / "fills.npy"], check=True)
    time, paid = np.load(folder / "fills.npy").T
    theirs = np.where(time < 0, REST, np.searchsorted(row_time, time) - start - 1)

    same = (ours == theirs) & ((paid == price) | (time < 0))
    return (
        f"{market.feed.name:<8}{model:<15}{len(same):>8,} orders, {np.mean(ours < REST):.0%} filled: "
        f"{same.mean():.2%} agree; foxrl is earlier in {(ours < theirs).sum()}, "
        f"later in {(ours > theirs).sum()}, and at another price in {((paid != price) & (time >= 0)).sum()}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="of an environment that has hftbacktest")
    parser.add_argument("paths", nargs="+", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for path in given.paths:
            books = load(path, Path(scratch), snapshot_interval=1)
            for name in ("pessimistic", "probabilistic"):
                print(compare(given.python, books, name, Path(scratch)), flush=True)
