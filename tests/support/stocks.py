"""Stocks that move together and hold no signal, as one table of books and one of trades."""

import numpy as np
import pandas as pd

ROWS = 110  # a day, a minute apart


def stock(symbol, days, tick=0.01, lot=1, opens="10:00", seed=0):
    """`days` count from the first of January. All stocks of a `seed` share most of their moves."""
    own, day = np.random.default_rng([seed, *symbol.encode()]), np.repeat(days, ROWS)
    minute = np.arange(len(day)) % ROWS
    shared = np.random.default_rng(seed).integers(-1, 2, (max(days) + 1, 1000))[day % (max(days) + 1), minute]
    bid = 2000 + np.where(own.random(len(day)) < 0.8, shared, own.integers(-1, 2, len(day))).cumsum()
    time = pd.Timestamp(f"2024-01-01 {opens}") + pd.to_timedelta(1440 * day + minute, "min")
    sizes, buys = lot * own.integers(30, 90, (3, len(day))), own.integers(2, size=len(day))
    prices = {"bid_price_1": bid, "ask_price_1": bid + 1, "price": bid + buys}
    prices = {name: (ticks * tick).round(6) for name, ticks in prices.items()}
    trades = {"price": prices.pop("price"), "size": sizes[2], "side": np.where(buys, "buy", "sell")}
    return (
        pd.DataFrame(
            {"time": time, "symbol": symbol, **prices, "bid_size_1": sizes[0], "ask_size_1": sizes[1]}
        ),
        pd.DataFrame({"time": time + pd.Timedelta("1s"), "symbol": symbol, **trades}),
    )


def written(name, *stocks):
    """Gives the settings that read them."""
    for kind, frames in zip(("books", "trades"), zip(*stocks, strict=True), strict=True):
        pd.concat(frames).sort_values("time", kind="stable").to_parquet(f"{name}-{kind}.parquet", index=False)
    return [f"loader.path={name}-books.parquet", f"loader.trades={name}-trades.parquet"]


TABLE = ["loader=table", "loader.calendar=24/7", "loader.max_gap_s=100", "loader.snapshot_interval=1"]
