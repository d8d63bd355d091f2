"""Whether a table that says less than the whole data flatters a resting order.

    python -m benchmarks.thinning PATH ... [--seconds 60] [--last-day 2003-01-31]

Each path is order-by-order data. It is thinned to each shape, saved as Parquet and read by loader=table.
Orders of the median trade's size then follow simple rules, from the same moments as in the exact queues of
the whole data. What has not filled after so many seconds pays the far quote.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.loading import load
from foxrl.config.schema import Costs
from foxrl.fills.queues import EXACT, QueueModel
from foxrl.market.blocks import QUOTE, TRADE_LEVEL
from foxrl.market.events import BOOK, PRICE, SIZE, TRADE_LOTS
from foxrl.market.recognising import loader_for
from foxrl.market.records import ASK, BID, NANO
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.market.splits import span_of
from foxrl.sim.commands import packed
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.inputs import AccountInputs
from foxrl.sim.journal import Kind
from foxrl.sim.mandate import Mandate
from foxrl.sim.simulator import VectorSimulator
from foxrl.slots import Command

STEP_S = 3
STEP_NS, LATENCY_NS = STEP_S * NANO, 1_000_000
CLOCK = {"snapshot_interval": f"{STEP_S}s", "max_gap_s": 600}


class Rule(NamedTuple):
    ticks: int  # ahead of the touch
    follows: bool  # the touch, at every step


RULES = {
    "join": Rule(0, False),
    "peg": Rule(0, True),
    "behind": Rule(-1, False),
    "peg behind": Rule(-1, True),
}


class Outcome(NamedTuple):
    """For a buy and a sell from each start."""

    filled: np.ndarray  # as a share of the order
    cost_ticks: np.ndarray  # a lot, against the mid at the start


def tables_of(market: Market) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every book and every trade, the hidden ones too."""
    events, tick = market.books.unpack([range(market.books.events)]), market.feed.tick_nano
    is_book = events.events[:, TRADE_LOTS] == 0
    levels, books = events.levels[events.events[is_book, BOOK]], {"time": events.event_ns[is_book]}
    for depth in range(market.instrument.depth):
        for side, word in ((BID, "bid"), (ASK, "ask")):
            books[f"{word}_price_{depth + 1}"] = levels[:, side, depth, PRICE].astype(np.int64) * tick / NANO
            books[f"{word}_size_{depth + 1}"] = levels[:, side, depth, SIZE]
    trades = []
    for part in market.books.slices:
        heads, changes, _ = part.read()
        at, printed = np.flatnonzero(heads["kind"] != QUOTE), changes[changes["level"] == TRADE_LEVEL]
        sides = np.array(["", "buy", "", "sell"])[heads["kind"][at]]
        columns = {"time": heads["ns"][at], "price": printed["price"] / NANO, "size": printed["lots"]}
        trades.append(pd.DataFrame(columns | {"side": sides})[np.isin(at, part.records)])
    return pd.DataFrame(books), pd.concat(trades, ignore_index=True)


def shapes(books: pd.DataFrame, trades: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, Any, dict]]:
    """Each one's name, books, trades and columns."""

    def stamped(table: pd.DataFrame, step_ns: int) -> pd.DataFrame:
        """By the end of the step, so that a row knows no more than the whole data's row of that time."""
        return table.assign(time=-(-table["time"] // step_ns) * step_ns)

    hidden_too, trades = trades, trades[trades["side"] != ""]  # only these fill an order in the whole data
    yield "every book and trade", books, trades, {}
    yield "the top alone", books.iloc[:, :5], trades, {}
    yield "whole seconds", stamped(books, NANO), stamped(trades, NANO), {}
    yield "no sides", books, trades.drop(columns="side"), {}
    yield (
        "those three together",
        stamped(books.iloc[:, :5], NANO),
        stamped(trades, NANO).drop(columns="side"),
        {},
    )
    yield "no sides, hidden trades too", books, hidden_too.drop(columns="side"), {}
    trades = stamped(hidden_too, STEP_NS)
    amounts = (
        trades.assign(turnover=trades["price"] * trades["size"]).groupby("time")[["size", "turnover"]].sum()
    )
    lasts = stamped(books, STEP_NS).drop_duplicates("time", keep="last").set_index("time")
    snapshots = lasts.reindex(lasts.index.union(amounts.index), method="ffill").dropna()
    snapshots = snapshots.join(amounts).fillna(0).reset_index()
    yield "3 s, turnover", snapshots, None, {"turnover": "turnover"}
    yield "3 s, turnover and volume", snapshots, None, {"turnover": "turnover", "volume": "size"}
    yield "no trades", books, None, {}


def as_market(books: pd.DataFrame, trades: Any, columns: dict, whole: Market, folder: Path) -> Market:
    books.to_parquet(folder / "books.parquet")
    settings = CLOCK | {"columns": columns, "tick": whole.feed.tick_nano / NANO, "lot_size": 1}
    if trades is not None:
        trades.to_parquet(folder / "trades.parquet")
        settings["trades"] = str(folder / "trades.parquet")
    hour, _, zone = whole.feed.day_start.partition(":00 ")
    settings |= {"day_start_hour": int(hour), "timezone": zone}
    return load(folder / "books.parquet", folder / "cache", loader="table", **settings)


def start_times(market: Market, steps: int) -> np.ndarray:
    """Of episodes without a break."""
    starts = span_of(market, range(len(market)), steps).starts
    return market.row_ns[starts][market.row_ns[starts + steps] - market.row_ns[starts] == steps * STEP_NS]


def play(market: Market, times_ns: np.ndarray, steps: int, rule: Rule, lots: int) -> Outcome:
    orders = tuple(Command("limit", side, ticks=rule.ticks) for side in (1, -1))
    fill, starts = EXACT if market.has_order_ids else QueueModel(), np.searchsorted(market.row_ns, times_ns)
    terms = Scaler([], [], []), AccountInputs(), orders, fill, Costs(latency_ns=LATENCY_NS), steps
    # The limit on the position keeps a rule that follows the touch from buying again.
    sim_config, starts = SimConfig(market, *terms, Mandate(lots, lots)), starts.repeat(2)
    filled, paid = np.zeros((2, len(starts)))
    for window in sim_config.data_loader.windows(starts):
        episodes = window.accounts["episode"]
        simulator = VectorSimulator(sim_config, window, RolloutParams(), (3 * steps + 40) * len(episodes))
        sent = np.zeros((len(episodes), steps, 1), np.int64)
        sent[:, : steps if rule.follows else 1, 0] = np.array(list(map(packed, orders)))[episodes % 2, None]
        simulator.send_all(sent)
        journal = simulator.journal.written
        fills = journal[np.isin(journal["kind"], [Kind.ACTIVE_FILL, Kind.PASSIVE_FILL])]
        np.add.at(filled, fills["episode"], fills["lots"])
        np.add.at(paid, fills["episode"], fills["lots"] * fills["price"].astype(float))
    is_sell = np.arange(len(starts)) % 2
    paid += (lots - filled) * market.touch[starts + steps, np.where(is_sell, BID, ASK), PRICE]
    return Outcome(filled / lots, (1 - 2 * is_sell) * (paid / lots - market.mid_ticks[starts]))


def with_margin(differences: np.ndarray, steps: int) -> tuple[float, float]:
    """The mean, and half of its 95% interval, from batches of episodes that hardly overlap."""
    count = int(np.clip(len(differences) // (4 * steps), 2, 40))
    means = [batch.mean() for batch in np.array_split(differences, count)]
    return float(differences.mean()), 2 * float(np.std(means, ddof=1)) / count**0.5


def compare(whole: Market, steps: int) -> None:
    books, trades = tables_of(whole)
    lots = int(trades["size"].median())
    print(f"  Orders of {lots} lots. Extra cost in ticks: one that is below zero flatters the rule.")
    print(f"  {'':28}{'orders':>8}{'true fills':>12}{'of those':>10}{'false':>7}", end="")
    print("".join(f"{name:>17}" for name in RULES))
    for name, *tables in shapes(books, trades):
        with tempfile.TemporaryDirectory() as folder:
            thin = as_market(*tables, whole, Path(folder))
            times_ns = np.intersect1d(start_times(whole, steps), start_times(thin, steps))
            pairs = [
                [play(each, times_ns, steps, rule, lots) for each in (whole, thin)] for rule in RULES.values()
            ]
        truth, ours = (outcome.filled for outcome in pairs[0])
        kept, false = np.minimum(ours, truth).sum() / truth.sum(), (ours - truth).clip(0).mean()
        extras = (with_margin(thinned.cost_ticks - true.cost_ticks, steps) for true, thinned in pairs)
        print(f"  {name:28}{len(truth):8,}{truth.mean():12.1%}{kept:10.1%}{false:7.1%}", end="")
        print("".join(f"{mean:+10.3f} ±{margin:.3f}" for mean, margin in extras), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--last-day", type=lambda text: pd.Timestamp(text).date())
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for path in given.paths:
        print(path.name)
        market = load(path, None, loader=loader_for(path), last_day=given.last_day, **CLOCK)
        compare(market, given.seconds // STEP_S)
