"""The settings that read the sample tables. Each is a list of words as `foxrl` takes them, but for the path.

foxrl loader.path=uae/adib.parquet $(python -m benchmarks.samples uae)
"""

import sys


def _table(columns: str, *others: str) -> tuple[str, ...]:
    named = (f"loader.columns.{pair}" for pair in columns.split())
    return "loader=table", *named, *(f"loader.{setting}" for setting in others)


# Outside these hours are auctions.
UAE = _table(
    "time=timestamp side=type size=volume",
    *("shape=quotes", "symbol_in_name=true", "timezone=Asia/Dubai", "hours=10:00-14:45", "currency=AED"),
    "max_gap_s=1800",  # a quote is sent only when it changes, and thin stocks rest for minutes
    "snapshot_interval=5s",
)
ASHARE = _table(
    "time=datetime bid_price=BidPrice1 bid_size=BidVolume1 ask_price=AskPrice1 ask_size=AskVolume1 "
    "turnover=Turnover",
    *("symbol_in_name=true", "timezone=Asia/Shanghai", "calendar=XSHG", "currency=CNY"),
    "snapshot_interval=1",
)
# The first 80% of the days. The rest are for a result that is played once.
LAST_DAY_FOR_DESIGN = {"uae": "2025-09-16", "ashare": "2020-08-28"}

# Hyperliquid, StandX and SZSE also need loader.trades.
SETTINGS = {
    "uae": UAE,
    "ashare": ASHARE,
    "hyperliquid": _table(
        "time=timestamp bid_price=bid_price_0 bid_size=bid_size_0 ask_price=ask_price_0 ask_size=ask_size_0",
        "calendar=24/7",
    ),
    "standx": _table(
        "time=received_at bid_price=bid_prices bid_size=bid_quantities ask_price=ask_prices "
        "ask_size=ask_quantities size=quantity",
        "calendar=24/7",
    ),
    "ctp": _table(
        "total_volume=volume",
        "header=[time,bid_price_1,bid_size_1,ask_price_1,ask_size_1,last,volume]",
        *("symbol_in_name=true", "date=name", "day_start_hour=18", "timezone=Asia/Shanghai"),
    ),
    "szse2014": _table(
        "bid_price=bid1 bid_size=bsize1 ask_price=ask1 ask_size=asize1",
        *("date=name", "time_unit=ms", "timezone=Asia/Shanghai"),
    ),
    "darwinex": _table(
        "time=timestamp bid_price=bidPrice0 bid_size=bidQuantity0 ask_price=askPrice0 ask_size=askQuantity0"
    ),
}

if __name__ == "__main__":
    print(*SETTINGS[sys.argv[1]])
