"""benchmarks/planted.py has the same market for longer, with more rules."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.planted import RULES, recorded, replayed_costs, true_cost
from foxrl import load_policy
from foxrl.fills.impact_fit import ImpactFits
from foxrl.fills.reaction_fit import allows_a_fit, check_twins, fit_reaction, reaction_of
from foxrl.market.records import DAY_NS
from foxrl.sim.commands import Send, sized
from tests.support.books import LADDER, QUOTES, book, dbn_bytes, in_time_order, rough_books, trade
from tests.support.command import BRIEF, foxrl, train, verdict_in
from tests.support.parts import REACTION, market_of, replay_orders, sim_config_of
from tests.support.reacting_market import Planted, ReactingMarket

BOTH, ONE_TICK_AHEAD, LARGEST = Planted(0.05, 0.7, 1), 1, -1
market_with = cache(lambda planted: recorded(planted, 5))


def test_planted_rivals_and_impact_are_found_and_make_the_replay_truer():
    market = market_with(BOTH)
    fits, reaction = ImpactFits(market, range(len(market))), fit_reaction(market, range(len(market)))
    assert fits.of_flow() < 0.015 and 0.025 < fits.usual() < 0.05
    assert reaction.lost[ONE_TICK_AHEAD][LARGEST] > 0.25
    truth = np.mean([true_cost(BOTH, RULES["ahead"], seed) for seed in range(150)])
    plain, reacting = (
        replayed_costs(market, *terms)["ahead"]
        for terms in ((fits.of_flow(), None), (fits.usual(), reaction))
    )
    assert abs(reacting - truth) < 0.6 < 1 < truth - plain


def test_with_nothing_planted_a_desk_s_orders_meet_little_reaction_and_trades_show_no_impact():
    market = market_with(Planted())
    assert ImpactFits(market, range(len(market))).of_trades() < 0.005
    assert fit_reaction(market, range(len(market))).lost[ONE_TICK_AHEAD][LARGEST] < 0.15


def test_the_reaction_closes_much_of_the_gap_on_later_orders():
    market = market_with(BOTH)
    cut = len(market) // 2
    plain, reacting = (
        check_twins(market, range(cut, len(market)), reaction)["large"]["extra_cost"]
        for reaction in (None, fit_reaction(market, range(cut)))
    )
    assert plain["low"] > 0 and abs(reacting["mean"]) < 0.6 * plain["mean"]


def test_a_lost_trade_is_one_at_the_touch_and_a_taker_pays_the_retreat():
    """A bid at 101 meets a sale at the touch of 100, and then one below it."""
    still = book({100: 5, 99: 5}, {104: 50})
    market = market_of(
        in_time_order(still, still, trade(100, 2, "A"), still, trade(99, 3, "A"), *[still] * 4)
    )
    commands = [[sized(Send.BUY_AT_BEST | 1 << 16, np.array(10)), *[Send.WAIT] * 3]]

    def cost(reaction):
        sim_config = sim_config_of(market, 4, task="execute", lots=10, side="buy", reaction=reaction)
        return -replay_orders(sim_config, [0], commands)[0].outcome().results[0]

    assert cost(None) == pytest.approx((5 * -1 + 5 * 2) / 10)
    assert cost(reaction_of([0] * 4, 1, 0.25)) == pytest.approx((3 * -1 + 7 * (2 + 0.25 * 4)) / 10)


@given(st.integers(0, 999), st.sampled_from([range(9), QUOTES, LADDER]))
def test_no_orders_earn_from_the_far_quote_s_retreat(seed, actions):
    market, results = market_of(rough_books(seed, 150), 2), []
    chosen = np.random.default_rng(seed).integers(len(actions), size=(30, 30))
    for retreat in (0, 0.1, 1):
        reaction = reaction_of(REACTION.from_lots, REACTION.lost, retreat)
        sim_config = sim_config_of(
            market, 30, actions, impact=0.1, lots=4, max_position=30, reaction=reaction
        )
        results.append(
            replay_orders(sim_config, np.arange(30), sim_config.commands[chosen])[0].outcome().returns
        )
    assert (np.diff(results, axis=0) <= 1e-3).all() and results[-1].mean() < results[0].mean()


def test_one_day_allows_no_fit():
    market = market_with(BOTH)
    assert not allows_a_fit(market, range(len(market)))


@pytest.mark.slow
def test_a_run_on_days_of_orders_reacts_says_how_true_it_was_and_keeps_its_reaction():
    planted = ReactingMarket(0, BOTH, keeps_records=True)
    planted.run_until(3 * 3600)
    records = planted.records()
    records["ts_recv"][len(records) // 4 :] += DAY_NS
    records["ts_event"], records["instrument_id"], records["publisher_id"] = records["ts_recv"], 1, 1
    Path("orders.dbn").write_bytes(dbn_bytes(records, schema="mbo"))
    data = [
        "loader=mbo",
        "loader.path=orders.dbn",
        "loader.snapshot_interval=5s",
        "task.baselines=[twap,peg]",
    ]
    verdict = train("run", "task=execute", "task.lots=60", *data, *BRIEF, "explain=false")
    cases = {row["case"]: row["is_binding"] for row in verdict["stress"]}
    assert cases["twice the reaction"] and cases["the highest impact, without decay"]
    assert verdict["twins"]["all"]["orders"] > 300 and np.any(verdict["reaction"]["lost"])
    assert "real orders of the validation span" in Path("run/report.html").read_text()
    kept = load_policy("run")._decider._sim_config.costs.reaction
    assert np.array_equal(kept.lost, verdict["reaction"]["lost"])

    assert foxrl("evaluate", "run", "reaction=none", "hydra.run.dir=plain").status == 0
    plain = verdict_in("plain")
    assert plain["reaction"] is None and "others react" in [row["case"] for row in plain["stress"]]
    assert plain["test"]["peg"]["mean"] > verdict["test"]["peg"]["mean"]


@pytest.mark.long
def test_a_policy_that_is_trained_to_finds_no_round_trip_that_earns(monkeypatch):
    """Without a signal or a fee, impact and reaction are all that it could earn from."""
    monkeypatch.setattr("foxrl.envs.market.allows_a_fit", lambda *_: True)
    monkeypatch.setattr("foxrl.envs.market.fit_reaction", lambda *_: REACTION)
    terms = ["loader.market=nosignal", "fee_ticks=0", "impact.ticks_per_lot=0.5", "impact.half_life=1s"]
    sizes = ["task.lots=5", "task.max_position=20", "horizon=60", "stress_episodes=0"]
    verdict = train("run", *terms, *sizes, "agent=ppo", "agent.rounds=60")
    fills = pd.read_csv("run/blotter.csv")
    assert verdict["test"]["policy"]["low"] <= 0 and verdict["verdict"] != "pass"
    assert (fills.groupby("episode")["impact_ticks"].sum() > -1e-9).all()
