"""Small tables, and what foxrl makes of them."""

from pathlib import Path

import numpy as np
import pandas as pd

from foxrl.market.events import BOOK
from foxrl.plugins.loader.table import Table

START = pd.Timestamp("2024-01-09 10:00:00")
TOP = ["bid_price_1", "bid_size_1", "ask_price_1", "ask_size_1"]


def table(rows, columns=TOP):
    """Each row begins with its seconds after START."""
    frame = pd.DataFrame(rows, columns=["time", *columns])
    return frame.assign(time=START + pd.to_timedelta((frame["time"] * 1000).round(), "ms"))


def trades_table(rows):
    return table(rows, ["price", "size", "side"][: len(rows[0]) - 1])


def random_tables(seed, rows=60, depth=3):
    """Snapshots, and trades at their quotes."""
    random = np.random.default_rng(seed)
    seconds, bid = (
        np.cumsum(random.integers(1, 400, rows)) / 1000,
        1000 + random.integers(-1, 2, rows).cumsum(),
    )
    books = table(seconds[:, None], [])
    for level in range(depth):
        for side, ticks in (("bid", bid - level), ("ask", bid + 1 + level)):
            books[f"{side}_price_{level + 1}"] = ticks / 100
            books[f"{side}_size_{level + 1}"] = random.integers(1, 900, rows)
    at, buys = np.sort(random.integers(1, rows, rows // 2)), random.random(rows // 2) < 0.5
    prices, sizes = (bid[at - 1] + buys) / 100, random.integers(1, 90, len(at))
    return books, trades_table([*zip(seconds[at], prices, sizes, np.where(buys, "buy", "sell"), strict=True)])


def saved(frame, name="books.parquet"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso", date_unit="us")
    else:
        frame.to_csv(path, index=False)
    return str(path)


def opened(books, trades=None, **settings):
    """Each is a frame or a path."""
    books = saved(books) if isinstance(books, pd.DataFrame) else books
    trades = saved(trades, "trades.parquet") if isinstance(trades, pd.DataFrame) else trades
    return Table(books, trades=trades, **{"snapshot_interval": 1, "workers": 1} | settings).open()


def events_of(market):
    """Times, each trade's half ticks and signed lots, and the books."""
    events = market.books.unpack([range(market.books.events)])
    is_book = events.events[:, 2] == 0
    return (
        events.event_ns.tolist(),
        events.events[:, 1:].tolist(),
        events.levels[events.events[is_book, BOOK]].tolist(),
    )


def tape_of(market):
    """A book as its bid, ask and their lots, and a trade as its price and signed lots."""
    _, trades, books = events_of(market)
    tops, tick = iter(books), market.feed.tick_nano
    tape = []
    for half_ticks, lots in trades:
        if lots:
            tape.append((half_ticks * tick / 2e9, lots))
        else:
            (bid, bid_lots), (ask, ask_lots) = (side[0] for side in next(tops))
            tape.append((bid * tick / 1e9, bid_lots, ask * tick / 1e9, ask_lots))
    return tape
