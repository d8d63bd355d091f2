"""Fractional sizes, fees in basis points, shares of the volume, and results in basis points and money."""

import re
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

from foxrl import gym  # noqa: F401 (it registers the environment)
from foxrl.config.schema import Costs, EpisodeSettings
from foxrl.deploy.trained import Trained
from foxrl.errors import FoxrlError
from foxrl.learn.checkpoint import find_checkpoint
from foxrl.report.amounts import amount
from foxrl.sim.commands import Send, sized
from foxrl.sim.config import RolloutParams
from foxrl.sim.simulator import VectorSimulator
from foxrl.sim.sizing import in_lots
from foxrl.upgrade import upgraded_config
from tests.support.books import book, in_time_order, trade
from tests.support.command import BRIEF, foxrl, train, verdict_in
from tests.support.parts import market_of, replay_orders, sim_config_of

DAYS, ROWS = 5, 120
QUICK = [*BRIEF, "explain=false", "stress_episodes=4", "test_episodes=16", "loader.snapshot_interval=1"]
PARENTS = [*QUICK, "task=execute", "agent=dqn", "task.baselines=[twap,join]", "task.learn_from=null"]
FEES = ["maker_fee_bps=-1", "taker_fee_bps=4"]


@cache
def days():
    """In ticks and lots, from a Friday on, and across midnight. Each day trades more than the last."""
    random, day = np.random.default_rng(0), np.arange(DAYS * ROWS) // ROWS
    seconds = 86_400 * day + np.arange(DAYS * ROWS) % ROWS * 720
    time = pd.Timestamp("2024-01-05") + pd.to_timedelta(seconds, "s")
    bid = 2000 + random.integers(-1, 2, len(day)).cumsum()
    sizes, buys = random.integers(300, 900, (2, len(day))), random.integers(2, size=len(day))
    books = {"bid_price_1": bid, "bid_size_1": sizes[0], "ask_price_1": bid + 1, "ask_size_1": sizes[1]}
    trades = {"price": bid + buys, "size": 101 * (day + 1), "side": np.where(buys, "buy", "sell")}
    return pd.DataFrame({"time": time, **books}), pd.DataFrame({"time": time + pd.Timedelta("1s"), **trades})


def table(name, tick=0.5, lot=1):
    for kind, frame in zip(("books", "trades"), days(), strict=True):
        units = {"price": tick, "size": lot}
        scaled = {
            key: (frame[key] * unit).round(9) for word, unit in units.items() for key in frame if word in key
        }
        frame.assign(**scaled).to_csv(f"{name}-{kind}.csv", index=False)
    files = f"loader.path={name}-books.csv", f"loader.trades={name}-trades.csv"
    return ["loader=table", *files, "loader.calendar=24/7", "loader.max_gap_s=1000"]


def test_neither_the_unit_of_size_nor_that_of_price_changes_a_result_in_basis_points():
    def run(name, tick, lot):
        sizes = (
            f"task.lots={90 * lot:g}",
            f"task.min_order={20 * lot:g}",
            f"impact.ticks_per_lot={0.002 / lot:g}",
        )
        return train(name, *PARENTS, *FEES, *table(name, tick, lot), *sizes)

    usual, small, dear = run("usual", 0.5, 1), run("small", 0.5, 0.001), run("dear", 500, 1)
    for other, times in ((small, 0.001), (dear, 1000)):
        assert other["in_bps"] == usual["in_bps"] and other["stress"] == usual["stress"]
        assert other["in_money"]["factor"] == pytest.approx(times * usual["in_money"]["factor"])
    assert small["sizes"] == {"lots": 0.09, "min_lots": 0.09, "child_lots": 0.02, "min_order": 0.02}
    assert small["test_lots_per_episode"] == pytest.approx(0.09) and small["impact"]["ticks_per_lot"] == 2
    assert list(small["cost_analysis"]["policy"]["by_size"]) == ["0.09"]
    assert "maker_fee_bps=3 taker_fee_bps=8" in [row["case"] for row in small["stress"]]

    # The same from the blotter alone, as a desk would work it out.
    whole, blotter = (pd.read_csv(f"{name}/blotter.csv") for name in ("usual", "small"))
    assert whole["lots"].dtype == int and blotter["lots"].tolist() == (whole["lots"] / 1000).tolist()
    fills = blotter[blotter["event"] == "fill"]
    value, sides = fills["lots"] * fills["price"], np.where(fills["side"] == "buy", 1, -1)
    fees = (value * np.where(fills["how"] == "passive", -1e-4, 4e-4)).sum()
    # Each start is bought and sold, so the arrival prices cancel.
    money = -(sides * value).sum() - fees - 0.5 * 0.001 * fills["impact_ticks"].sum()
    assert small["in_money"]["test"]["policy"]["mean"] == pytest.approx(money / small["test_episodes"], 1e-4)
    assert small["in_bps"]["test"]["policy"]["mean"] == pytest.approx(1e4 * money / value.sum(), 2e-3)
    assert small["break_even_fee_bps"] == pytest.approx(1e4 * (money + fees) / value.sum(), 1e-4)

    # Data with another lot size gets the nearest sizes.
    coarse = [*table("coarse", 0.5, 0.05), "stress_episodes=0", "hydra.run.dir=again"]
    assert "task.lots=0.1 task.min_lots=0.1 task.child_lots=0.05" in foxrl("evaluate", "small", *coarse).err
    assert verdict_in("again")["sizes"]["min_order"] == 0.05


def test_each_fold_takes_its_share_of_its_own_earlier_days():
    folds = ["folds=2", "fold_days.train=1", "task.lots=5%", "fee_bps=2", "seeds=2"]
    result = foxrl(*PARENTS, *table("coin", lot=0.01), *folds, "loader.currency=USDT", "hydra.run.dir=run")
    verdict = verdict_in("run")
    # They train on the second and on the third day, which trade 2.02 and 3.03 a step.
    assert [fold["sizes"]["lots"] for fold in verdict["folds"]] == [2.02, 3.03]
    assert [fold["test"]["from"][:13] for fold in verdict["folds"]] == ["2024-01-08T00", "2024-01-09T00"]
    assert verdict["fee_ticks"] == 0 and verdict["test_days"] == 2
    assert sum(verdict["result_split"].values()) == pytest.approx(verdict["test"]["policy"]["mean"], 1e-4)
    parts = [verdict_in(f"run/{fold['folder']}")["in_money"]["test"] for fold in verdict["folds"]]
    for name, whole in verdict["in_money"]["test"].items():
        assert whole["mean"] == pytest.approx(np.mean([part[name]["mean"] for part in parts]))
    assert "in USDT per parent order" in Path("run/report.html").read_text()
    assert re.search(r"-0\.\d+ USDT per parent order", result.out)

    for path in Path().glob("coin-*"):
        path.unlink()
    live = Trained(find_checkpoint(Path("run")))
    assert (live.feed.lot_size, live.sim_config.mandate.opening_lots) == (0.01, 303)


def test_gymnasium_takes_and_gives_sizes_in_the_data_s_unit():
    terms = ["task=execute", "task.lots=0.3", "task.min_lots=0.1", "horizon=5", "loader.snapshot_interval=1"]
    env = gymnasium.make("foxrl/Market-v1", overrides=[*table("coin", lot=0.1), *terms]).unwrapped
    env.reset(options={"lots": 3 * 0.1, "side": -1})
    *_, info = [env.step(0) for _ in range(5)][-1]
    assert (info["position"], info["lots_traded"]) == (-0.3, 0.3)
    for lots, words in ((0.25, "Try 0.2 or 0.3"), (0.4, "from 0.1 to 0.3"), (1e12, "from 0.1 to 0.3")):
        with pytest.raises(ValueError, match=words):
            env.reset(options={"lots": lots})


def deep_market(lots=50, **feed):
    steps = (part for _ in range(30) for part in (book({400: lots}, {401: lots}), trade(400, 1, b"A")))
    return market_of(in_time_order(*steps), **feed)


@pytest.mark.parametrize(
    ("size", "training", "words"),
    [
        (0.0015, range(20), r"lot size, 0\.001\. Try 0\.001 or 0\.002\."),
        (0.0004, range(20), r"Try 0\.001\."),
        (30_000, range(20), "30,000,000 lots of 0.001.*raise loader.lot_size"),
        ("5%", None, "only a training span"),
    ],
)
def test_a_size_that_cannot_be_had_is_refused(size, training, words):
    with pytest.raises(FoxrlError, match=words):
        in_lots({"lots": size}, deep_market(lot_size=0.001), 5, training)


def test_a_parent_of_millions_pays_its_fee_to_the_lot():
    sim_config = sim_config_of(deep_market(10**9), 5, task="execute", lots=5_000_000, bps=(0.0, 2.0))
    outcome = replay_orders(sim_config, np.array([0, 0]), np.full((2, 5), Send.BUY))[0].outcome()
    assert outcome.results == pytest.approx([-0.5 - 401 * 2e-4, -0.5 - 400 * 2e-4], abs=1e-6)


@pytest.mark.parametrize(
    ("terms", "asked", "traded"),
    [
        ({"task": "execute", "lots": 10}, [1, 1, 1], [4, 4, 2]),
        ({"task": "trade", "lots": 4, "max_position": 9}, [1, 5, -6, -1], [4, 5, 6, 3]),
        # Others trade a lot a step, so the cap allows the minimum from the fifth.
        ({"task": "execute", "lots": 20, "max_participation": 0.5}, [9] * 6, [0, 0, 0, 0, 4, 0]),
    ],
)
def test_only_the_last_order_is_below_the_minimum(terms, asked, traded):
    sim_config, asked = (
        sim_config_of(deep_market(), 10, min_order=4, **terms),
        np.pad(asked, (0, 10 - len(asked))),
    )
    orders = sized(np.where(asked > 0, Send.BUY, Send.SELL), np.abs(asked))[None]
    ledger = replay_orders(sim_config, np.array([0]), orders)[0].ledger
    assert ledger["taker_lots"][0, : len(traded)].tolist() == traded


@pytest.mark.parametrize(
    ("given", "costs"),
    [
        ({}, Costs(0.25, 0.25)),
        ({"fee_bps": 0}, Costs()),
        ({"fee_bps": 5, "maker_fee_bps": -1}, Costs(maker_fee_bps=-1, taker_fee_bps=5)),
        ({"fee_bps": 5, "fee_ticks": 0.25}, Costs(0.25, 0.25, maker_fee_bps=5, taker_fee_bps=5)),
    ],
)
def test_a_fee_in_basis_points_replaces_only_the_default_in_ticks(given, costs):
    blank = dict.fromkeys(["fee_ticks", "maker_fee_ticks", "taker_fee_ticks"])
    assert EpisodeSettings(horizon=1, latency_us=[0], **blank | given).costs == costs


def test_a_small_amount_keeps_its_digits():
    assert [amount(value) for value in (-0.0000123456, 0.0123, 0, 12.3456, 1234567.8)] == [
        *("-0.0000123", "0.0123", "0.000", "12.35", "1,234,568")
    ]


def test_a_flow_map_s_even_pace_keeps_to_the_minimum_order():
    sim_config = sim_config_of(deep_market(), 12, "continuous", task="execute", lots=12, min_order=4)
    (window,) = sim_config.data_loader.windows(np.array([0]))
    simulator = VectorSimulator(sim_config, window, RolloutParams())
    for _ in range(12):
        simulator.act(np.array([[0.0, 1.0]]))
    assert simulator.ledger["taker_lots"][0].tolist() == [4, 0, 0, 0] * 3


def test_an_earlier_run_s_default_fee_yields_to_basis_points():
    assert [upgraded_config({"fee_ticks": fee})["fee_ticks"] for fee in (0.25, 0.5)] == [None, 0.5]
