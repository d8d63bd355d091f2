"""How far each queue model is from true first-in, first-out fills, on any Databento MBO file.

    python -m benchmarks.fifo FILE.mbo.dbn.zst [--instrument ID] [--records 2000000]

One-lot orders join each touch at every tenth finished book, without latency, and rest for 100 or 600 books.
Their true fills come from the orders themselves. The simulator sees only the ten levels that those add up to.
"""

import argparse
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.order_by_order import Replayed, read_mbo, replay
from benchmarks.order_counts import fill_with_counts
from foxrl.fills.hazard_fit import NoQueue
from foxrl.fills.probes import probe_orders
from foxrl.fills.queues import queue_models
from foxrl.market.records import ASK, BID
from foxrl.market.rows import Market, build_market
from foxrl.market.splits import span_of
from foxrl.sim.fill import Fill
from foxrl.slots import Feed

EVERY, HAS_LIMIT_ORDERS = 10, (100, 600)
SIDES = {1: BID, -1: ASK}
Model = Callable[
    [Any, int, int], Any
]  # start rows, side and steps, to the step of each fill, or else `steps`


def market_of(name: str, replayed: Replayed) -> tuple[Market, Any]:
    """With a row at every tradable book, and the index of each row's book."""
    levels = replayed.records["levels"][replayed.books]
    tick_nano = math.gcd(*np.unique(levels["price"][levels["size"] > 0]).tolist())
    market = build_market(Feed(name, [replayed.records], tick_nano, snapshot_interval=1))
    records = replayed.records
    event_of_book = np.cumsum((records["flags"] != 0) | (records["side"] != b"N"))[replayed.books] - 1
    return market, np.searchsorted(event_of_book, market.row_event)


def simulated(market: Market, fill: Fill, starts: Any, side: int, steps: int) -> Any:
    return probe_orders(market, fill, starts, side, 0, steps).filled_at


def true_steps(replayed: Replayed, row_book: Any, starts: Any, side: int, steps: int) -> Any:
    filled_by_row = np.searchsorted(row_book, replayed.true_fill[row_book[starts], SIDES[side]])
    return np.minimum(filled_by_row - starts - 1, steps)


def scores(model: Any, truth: Any, steps: int) -> tuple[float, ...]:
    fills, true_fills = model < steps, truth < steps
    return (
        100 * np.mean(fills == true_fills),
        100 * (fills.mean() - true_fills.mean()),
        100 * np.mean(model[true_fills] == truth[true_fills]),
        np.count_nonzero(model < truth),
        np.mean((model - truth)[fills & true_fills]),
    )


def compare(name: str, replayed: Replayed, steps: int) -> tuple[int, dict[str, list[tuple[float, ...]]]]:
    """The count of orders, and each model's scores in each half."""
    market, row_book = market_of(name, replayed)
    starts = span_of(market, range(len(market)), steps + 1).starts[::EVERY]
    if len(starts) < 2:
        raise SystemExit(f"{name} has too few unbroken books for orders that rest {steps}.")
    fills = {**queue_models(), "no queue": NoQueue()}
    models: dict[str, Model] = {name: partial(simulated, market, fill) for name, fill in fills.items()}
    for label, guess in (("counts, sure", False), ("counts, likely", True)):
        models[label] = partial(fill_with_counts, replayed, row_book, guess)

    def halves(model: Model) -> list[Any]:
        return np.array_split(np.array([model(starts, side, steps) for side in SIDES]), 2, axis=1)

    truth = halves(partial(true_steps, replayed, row_book))
    return 2 * len(starts), {
        name: [scores(*pair, steps) for pair in zip(halves(model), truth, strict=True)]
        for name, model in models.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--instrument", type=int, help="its id; by default, the busiest")
    parser.add_argument("--records", type=int, default=2_000_000, help="how many to read")
    given = parser.parse_args()
    history = replay(read_mbo(given.file, given.instrument, given.records))
    headings = ("agrees, %", "bias, points", "exact, %", "early orders", "books late")
    for rest in HAS_LIMIT_ORDERS:
        orders, results = compare(given.file.name, history, rest)
        print(f"\n{orders:,} orders resting {rest} books; first half / second half")
        print(" " * 16 + "".join(f"{heading:>16}" for heading in headings))
        for label, (first, second) in results.items():
            cells = zip(first, second, (".1f", "+.1f", ".0f", ".0f", "+.1f"), strict=True)
            print(f"{label:<16}" + "".join(f"{f'{a:{form}} / {b:{form}}':>16}" for a, b, form in cells))
