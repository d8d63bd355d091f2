"""Whether `foxrl calibrate` gives a market's own orders their real fills, and finds a planted latency.

    python -m benchmarks.real_orders FILE [--orders 3000]

FILE is a DBN file of MBO, or a LOBSTER message file. The log is a random sample of its orders that were
filled or cancelled, as the raw messages tell. It is given with the exchange's ids, and with others.
"""

import argparse
import tempfile
from pathlib import Path

import databento
import numpy as np
import pandas as pd

import foxrl
from foxrl.market.recognising import loader_for


def messages(path: Path) -> pd.DataFrame:
    """With the columns of a log. Orders that were ever changed, other than by a cancel, are left out."""
    if loader_for(path) == "lobster":
        rows = pd.read_csv(path, header=None, usecols=range(6), dtype={0: str})
        rows.columns = ["seconds", "kind", "order_id", "lots", "price", "side"]
        whole, _, part = rows["seconds"].str.partition(".").T.to_numpy()
        since_ns = whole.astype(np.int64) * 10**9 + pd.Series(part).str.ljust(9, "0").str[:9].astype(np.int64)
        rows["time"] = pd.Timestamp(path.name.split("_")[1], tz="America/New_York").value + since_ns
        rows["event"] = rows["kind"].map({1: "order", 2: "cancel", 3: "cancel", 4: "fill"})
        rows = rows.assign(price=rows["price"] / 10_000, side=rows["side"].map({1: "buy", -1: "sell"}))
    else:
        rows = databento.DBNStore.from_file(path).to_df(pretty_ts=False).reset_index()
        rows = rows[rows["action"].isin(list("ACMF")) & (rows["flags"] & 32 == 0)]
        fills = rows.loc[rows["action"] == "F", ["ts_recv", "order_id"]]
        follows_fill = pd.MultiIndex.from_frame(rows[["ts_recv", "order_id"]]).isin(
            pd.MultiIndex.from_frame(fills)
        )
        rows = rows[~(follows_fill & rows["action"].isin(["C", "M"]))]
        rows = rows[~rows["order_id"].isin(rows.loc[rows["action"] == "M", "order_id"])]
        rows = rows.assign(
            time=rows["ts_recv"].astype(np.int64),
            lots=rows["size"],
            side=rows["side"].map({"B": "buy", "A": "sell"}),
        )
        rows["event"] = rows["action"].map({"A": "order", "C": "cancel", "F": "fill"})
    return rows.loc[rows["event"].notna(), ["time", "order_id", "event", "side", "lots", "price"]]


def log_of(rows: pd.DataFrame, orders: int, latency_us: float = 0, has_ids: bool = True) -> pd.DataFrame:
    is_order = rows["event"] == "order"
    left = (rows["lots"].astype(int) * np.where(is_order, 1, -1)).groupby(rows["order_id"]).sum()
    ids = rows.loc[is_order & rows["order_id"].isin(left.index[left == 0]), "order_id"].drop_duplicates(
        keep=False
    )
    log = rows[rows["order_id"].isin(ids.sample(min(orders, len(ids)), random_state=0))].copy()
    log["time"] -= round(1000 * latency_us) * (log["event"] != "fill")
    return log if has_ids else log.assign(order_id="desk-" + log["order_id"].astype(str))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--orders", type=int, default=3000)
    options = parser.parse_args()
    rows, data = messages(options.file), {"loader": loader_for(options.file), "loader.path": options.file}
    print(
        f"{'':9}{'latency, µs':>12}{'fitted':>9}{'orders':>8}{'found':>7}"
        f"{'real':>8}{'simulated':>10}{'agree':>9}"
    )
    for has_ids, latency_us in (
        (True, 0),
        (False, 0),
        (True, 2000),
        (False, 200),
        (False, 2000),
        (False, 20_000),
    ):
        with tempfile.TemporaryDirectory() as folder:
            log = log_of(rows, options.orders, latency_us, has_ids)
            result = foxrl.calibrate(log, data | {"latency_us": latency_us}, folder, quiet=True)
        print(
            f"{'with ids' if has_ids else 'without':9}{latency_us:12,}{result['fitted']['latency_us']:9,g}"
            f"{result['orders']:8,}"
            f"{sum(result['found'].values()):7,}{result['real']['fill_rate']:8.2%}"
            f"{result['simulated']['fill_rate']:10.2%}{result['agreement']:9.2%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
