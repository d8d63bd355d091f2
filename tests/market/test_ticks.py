"""The tick by day and price, and prices that stray from it."""

from itertools import chain, cycle
from pathlib import Path

import numpy as np
import pytest

import foxrl
from foxrl.market.events import PRICE
from foxrl.market.records import NANO
from foxrl.slots import Command
from tests.support.books import DAY_MS, HOUR_MS, TICK, book, dbn_bytes, in_time_order
from tests.support.command import BRIEF
from tests.support.parts import load, market_of, replay_orders, sim_config_of

AHEAD = [Command("limit", 1, ticks=1), Command("limit", -1, ticks=1)]


def wandering(around, tick, day=0, count=60):
    """Books that are four ticks wide."""
    bids = around + tick * np.random.default_rng(day).integers(-8, 8, count // 4).repeat(4)
    return [
        book(
            {bid - tick * level: 5 for level in range(10)},
            {bid + tick * (4 + level): 5 for level in range(10)},
            day * DAY_MS + 15 * HOUR_MS + 100 * at,
        )
        for at, bid in enumerate(bids.tolist())
    ]


def saved(*records):
    Path("books.dbn").write_bytes(dbn_bytes(in_time_order(*records), {"ESH4": [1] * 5}))
    return "books.dbn"


def improvement(market, row):
    """Of a bid and of an offer that each go one tick ahead, in the finest tick."""
    sim_config = sim_config_of(market, 2, AHEAD)
    orders = replay_orders(sim_config, [row, row], sim_config.commands[:, None])[0].accounts["orders"]
    return np.abs(orders["price"][:, 0] - market.touch[row, :, PRICE]).tolist()


@pytest.mark.parametrize("is_file", [True, False])
def test_an_order_keeps_to_the_tick_of_its_day(is_file):
    records = [*wandering(5000, 10, 1), *wandering(5000, 1, 2), *wandering(5000, 10, 3)]
    market = load(saved(*records)) if is_file else market_of(in_time_order(*records))
    assert market.feed.tick_nano == TICK
    assert [improvement(market, row) for row in (20, 80, 140)] == [[10, 10], [1, 1], [10, 10]]


def test_an_order_keeps_to_the_tick_of_its_price():
    """The tick grows tenfold at 1,000.00, within one day."""
    below, above = wandering(3900, 1), wandering(4400, 10)
    for record in above:
        record["ts_recv"] += 10 * NANO
    market = load(saved(*below, *above))
    assert [improvement(market, row) for row in (20, 80)] == [[1, 1], [10, 10]]


def test_a_few_round_prices_far_from_the_touch_are_no_tick():
    records = wandering(4100, 1)
    for record, stub in zip(records, cycle([3600, 3800])):
        record["levels"]["price"][0, 9, 0] = stub * TICK
    assert {tick for _, tick in load(saved(*records)).instrument.ticks.latest} <= {1}


def test_one_stray_price_leaves_the_tick_and_is_named(said):
    records = wandering(5000, 1, count=200)
    records[50]["levels"]["price"][0, 4, 0] -= TICK // 100
    market = load(saved(*records))
    assert market.feed.tick_nano == TICK and "2024-01-01T15:00:0" in said() and "strays" in said()


def test_a_live_policy_keeps_to_the_latest_tick():
    days = [wandering(5000, tick, day, 200) for day, tick in enumerate([1, 10, 10], 1)]
    terms = ["loader=mbp10", f"loader.path={saved(*chain(*days))}", "loader.snapshot_interval=1"]
    terms += ["task=execute", "actions=desk", "task.lots=20", "task.baselines=[twap]", "task.learn_from=null"]
    run = foxrl.train([*BRIEF, *terms, "head.init_gain=3", "agent.lr=1e-5", "stress_episodes=0"], quiet=True)
    policy, prices = foxrl.load_policy(run), []
    for record in in_time_order(*days[-1]):
        if not policy.is_active:
            policy.start(1)
        if (decision := policy.feed(record)) and decision.order == "limit":
            prices.append(decision.price)
    assert prices and not (np.array(prices) % 2.5).any()
