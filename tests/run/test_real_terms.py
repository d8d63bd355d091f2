"""Whole runs on the terms of a desk: a clock, rebates, days, halts and pro-rata products."""

import json
from pathlib import Path

import databento_dbn
import gymnasium
import numpy as np
import onnxruntime
import pandas as pd
import pytest

import foxrl as package
from tests.support.books import book, days_of_trading, dbn_bytes, in_time_order, still, trade
from tests.support.command import BRIEF, foxrl, install_plugin, train, verdict_in
from tests.support.vendor import definition_bytes, export

FILES = [
    "loader=mbp10",
    "loader.path=data",
    "stress_episodes=0",
    "head.init_gain=3",
    "encoder=identity",
    "agent.lr=1e-5",
]
QUOTING = """
from foxrl.slots import Command

class Plugin:
    provides = {"limit orders"}
    orders = (0, (Command("limit", 1), Command("limit", -1)), (Command("cancel"), Command("market")))
"""


@pytest.fixture
def data():
    Path("data").mkdir()
    Path("data/books.dbn").write_bytes(dbn_bytes(days_of_trading(8, 300)))
    return Path("data")


def define(path, matching):
    return export(path, dbn_bytes(still(1)[:0], schema="definition") + definition_bytes("ESH4", matching))


def test_a_clock_with_rebates_and_dates_from_training_to_an_export(data):
    clock = [
        "loader.snapshot_interval=500ms",
        "horizon=5s",
        "validation_from=2024-01-03",
        "test_from=2024-01-04",
    ]
    terms = [*FILES, *clock, "maker_fee_ticks=-0.1", "taker_fee_ticks=0.3", "impact.ticks_per_lot=0.01"]
    verdict = train("run", *BRIEF, *terms)
    assert [verdict[key] for key in ("horizon", "test_days", "test_blocks", "test_blocks_are_days")] == [
        10,
        5,
        5,
        True,
    ]
    assert [doubt["kind"] for doubt in verdict["doubts"]] == ["no_stress"]
    assert verdict["impact"] == {"ticks_per_lot": 0.01, "half_life": "1min"}
    fills = pd.read_csv("run/blotter.csv").query("event == 'fill'")
    fees = (fills["fee_ticks"] / fills["lots"]).groupby(fills["how"]).mean()
    assert fees.to_dict() == pytest.approx({"active": 0.3, "close": 0.3, "passive": -0.1})

    env = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=terms)
    times = [env.reset(seed=0)[1]["time_ns"], *(env.step(0)[4]["time_ns"] for _ in range(10))]
    assert set(np.diff(times)) == {500_000_000}
    metadata = onnxruntime.InferenceSession(package.Run("run").export()).get_modelmeta().custom_metadata_map
    about = json.loads(metadata["foxrl"])
    assert [about[key] for key in ("horizon", "snapshot_interval", "interval_ns")] == [
        10,
        "500ms",
        500_000_000,
    ]


def test_a_market_whose_falls_all_come_in_halts_shows_the_loss_of_holding():
    """It climbs a tick a second for twenty seconds, and then gives it all back in a halt of two."""
    records = []
    for cycle in range(60):
        records += [still(100 + second, 1000 * (23 * cycle + second)) for second in range(21)]
        records.append(book({}, {}, 1000 * (23 * cycle + 20.5)))
    Path("data").mkdir()
    Path("data/books.dbn").write_bytes(dbn_bytes(in_time_order(*records)))
    verdict = train(
        "run", *BRIEF, *FILES, "loader.snapshot_interval=1", "horizon=10", "test_episodes=999", "impact=none"
    )
    assert verdict["test"]["long"]["mean"] < -1  # within the climbs it would be +8.5


@pytest.mark.parametrize("form", ["dbn", "csv"])
def test_resting_orders_in_a_pro_rata_product_give_no_verdict(data, form):
    define(data / f"definition.{form}", databento_dbn.MatchAlgorithm.PRO_RATA)
    terms = [
        *BRIEF,
        *FILES,
        "loader.snapshot_interval=1",
        "test_from=2024-01-04",
        "impact=none",
        "stress_episodes=4",
    ]
    resting, crossing = train("rests", *terms), train("crosses", *terms, "actions=pruned")
    assert resting["verdict"] == "inconclusive" and "matched pro rata" in resting["reason"]
    assert crossing["verdict"] == "fail"


def test_a_plugin_s_table_may_work_several_orders(site):
    install_plugin(site, "quoting", "actions", "quoting", QUOTING)
    lively = ["head.init_gain=3", "encoder=identity", "agent.lr=0.0001", "task.max_position=3"]
    train("run", *BRIEF, "loader.events=2000", "actions=quoting", *lively)
    orders = pd.read_csv("run/blotter.csv").query("event == 'order' and how == 'limit'")
    assert set(zip(orders["order"] % 2, orders["side"], strict=True)) == {(0, "buy"), (1, "sell")}
    assert foxrl("export", "run").status == 0


def test_swapped_sides_and_an_impact_that_cannot_be_fitted_withhold_a_pass():
    cycle = [still(100), trade(100, 1, "B"), trade(101, 1, "A")]
    Path("data").mkdir()
    Path("data/books.dbn").write_bytes(dbn_bytes(in_time_order(*cycle * 500)))
    terms = [*BRIEF, *FILES, "loader.snapshot_interval=1"]
    result = foxrl(*terms, "hydra.run.dir=run")
    verdict = verdict_in("run")
    assert {"trade_sides", "impact"} <= {doubt["kind"] for doubt in verdict["doubts"]}
    assert result.out.split()[0] == "INCONCLUSIVE:" and "swapped" not in " ".join(verdict["warnings"])
    assert "impact" not in {doubt["kind"] for doubt in train("settled", *terms, "impact=none")["doubts"]}


def test_parents_over_the_limit_on_participation_count_as_zero():
    """Others trade 40 lots in an episode, so a parent of over 10 is beyond the limit."""
    cycle = [still(100), trade(100, 1, "A"), trade(101, 1, "B")]
    Path("data").mkdir()
    Path("data/books.dbn").write_bytes(dbn_bytes(in_time_order(*cycle * 500)))
    terms = [*BRIEF, *FILES, "loader.snapshot_interval=1", "task=execute", "task.benchmark=cross"]
    small, large = (train(f"run{lots}", *terms, f"task.lots={lots}") for lots in (10, 11))
    assert (small["share_over_participation"], large["share_over_participation"]) == (0, 1)
    assert small["lead_within_participation"] == small["policy_minus"]["cross"]
    assert large["lead_within_participation"]["mean"] == 0 != large["policy_minus"]["cross"]["mean"]
