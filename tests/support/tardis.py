"""Tardis's files, made up."""

from pathlib import Path

import numpy as np
import pandas as pd

from foxrl.market.records import DAY_NS

FIRST_US = 1_704_067_200_000_000  # 2024-01-01
LEVELS = 30


def made_up_day(messages, day=0, pause_us=100_000):
    """Trades, level updates and each message's whole book. The tick is 0.1, and the lot 0.001."""
    rng = np.random.default_rng(day)
    times = FIRST_US + day * DAY_NS // 1000 + 7 + pause_us * np.arange(messages)
    bids = 420_000 + np.cumsum(rng.choice([-1, 0, 0, 0, 1], messages))
    sides, updates, books, trades = {"bid": {}, "ask": {}}, [], [], []
    for time, bid in zip(times.tolist(), bids.tolist(), strict=True):
        book = {"local_timestamp": time}
        for name, best, step in (("bid", bid, -1), ("ask", bid + 1, 1)):
            held, prices = sides[name], range(best, best + step * LEVELS, step)
            new = {price: held.get(price) or int(rng.integers(1, 5000)) for price in prices}
            new[prices[rng.integers(3)]] += 1
            changed = [price for price in held | new if held.get(price) != new.get(price)]
            updates += [(time, not held, name, price / 10, new.get(price, 0) / 1000) for price in changed]
            sides[name] = new
            for depth, price in enumerate(prices[:25]):
                book[f"{name}s[{depth}].price"], book[f"{name}s[{depth}].amount"] = (
                    price / 10,
                    new[price] / 1000,
                )
        books.append(book)
        buys = int(rng.integers(2))
        trades.append((time + 9, "", ["sell", "buy"][buys], (bid + buys) / 10, rng.integers(1, 900) / 1000))
    snapshots = pd.DataFrame(books)
    top = {f"{side}s[0].{what}": f"{side}_{what}" for side in ("ask", "bid") for what in ("price", "amount")}
    return {
        "trades": pd.DataFrame(trades, columns=["local_timestamp", "id", "side", "price", "amount"]),
        "incremental_book_L2": pd.DataFrame(
            updates, columns=["local_timestamp", "is_snapshot", "side", "price", "amount"]
        ),
        "book_snapshot_25": snapshots,
        "quotes": snapshots[["local_timestamp", *top]].rename(columns=top),
    }


def write_tardis(folder, data_type, rows, exchange="binance-futures", symbol="BTCUSDT", suffix="csv.gz"):
    """Under the name that Tardis's client gives it."""
    day = pd.Timestamp(rows["local_timestamp"].iloc[0], unit="us").date()
    path = Path(folder, f"{exchange}_{data_type}_{day}_{symbol}.{suffix}")
    path.parent.mkdir(parents=True, exist_ok=True)
    first = pd.DataFrame(
        {"exchange": exchange, "symbol": symbol, "timestamp": rows["local_timestamp"] - 3000}
    )
    first.join(rows).to_csv(path, index=False)
    return path


def frames_of(day):
    """Its quotes and trades under foxrl's own names. The time of the quotes is their index."""
    books = day["quotes"].rename(columns=lambda name: f"{name.replace('amount', 'size')}_1")
    index = pd.to_datetime(books.pop("local_timestamp_1").to_numpy(), unit="us", utc=True)
    return books.set_index(index), day["trades"].rename(columns={"local_timestamp": "time", "amount": "size"})
