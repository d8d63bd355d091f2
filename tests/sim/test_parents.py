"""Parent orders of many sizes and deadlines, and their limits. Even episodes buy and odd ones sell."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.backtest.blotter import Blotter
from foxrl.backtest.replaying import journal_of
from foxrl.baselines.play import play_rule
from foxrl.errors import FoxrlError
from foxrl.sim.commands import Send, packed
from foxrl.sim.config import RolloutParams
from foxrl.sim.journal import Kind
from foxrl.slots import Command
from tests.support.books import LADDER, book, in_time_order, rough_books, trade
from tests.support.parts import market_of, plugin, replay_orders, sim_config_of

WIDE = book({100: 50}, {140: 30, 150: 1000})


def executing(records, horizon, actions="desk", interval=1, **terms):
    return sim_config_of(market_of(records, interval), horizon, actions, task="execute", **terms)


def blotter_of(sim_config, outcome, starts):
    file = io.BytesIO()
    blotter = Blotter(sim_config, starts, outcome.accounts["parent"])
    blotter.write(file, journal_of(sim_config, starts, outcome, RolloutParams()))
    return pd.read_csv(io.BytesIO(file.getvalue()))


def test_sizes_and_deadlines_cover_their_ranges_evenly_and_apart():
    sim_config = executing(rough_books(0, 150), 30, lots=1500, min_lots=300, min_horizon=11)
    parents = sim_config.data_loader.accounts_on_whole(np.zeros(2000, int))["parent"]
    bought, sold = parents[::2], parents[1::2]
    assert (bought["side"] == 1).all() and (sold["side"] == -1).all()
    np.testing.assert_array_equal(bought[["lots", "steps"]], sold[["lots", "steps"]])
    assert 300 <= bought["lots"].min() < 305 and 1495 < bought["lots"].max() <= 1500
    assert bought["lots"].mean() == pytest.approx(sim_config.mandate.lots_a_result, rel=0.002)
    assert np.bincount(bought["steps"])[11:].tolist() == pytest.approx([50] * 20, abs=2)
    assert abs(np.corrcoef(bought["lots"], bought["steps"])[0, 1]) < 0.02
    np.testing.assert_array_equal(bought["child_lots"], bought["lots"] // 10)


@pytest.mark.parametrize(("side", "sign"), [("buy", 1), ("sell", -1)])
def test_with_one_side_each_start_is_played_once(side, sign):
    sim_config = executing(rough_books(0, 150), 30, side=side)
    starts = sim_config.episodes_from(np.arange(5))
    assert sim_config.data_loader.accounts_on_whole(starts)["side"].tolist() == [sign] * 5


@given(st.integers(0, 999), st.sampled_from([0, 20_000]), st.sampled_from(["desk", LADDER]))
def test_no_fill_breaks_a_limit_and_every_lot_is_booked_by_its_deadline(seed, latency_us, actions):
    terms = {"min_lots": 5, "min_horizon": 3, "limit_ticks": 1.5, "max_participation": 0.3, "price_step": 2}
    sim_config = executing(rough_books(seed, 150), 30, actions, 2, lots=60, latency_us=latency_us, **terms)
    starts, random = np.arange(20), np.random.default_rng(seed)
    simulator, observations, _ = replay_orders(
        sim_config, starts, random.choice(sim_config.commands, (20, 30))
    )
    outcome, volume = simulator.outcome(), simulator.market_data.row_volume
    (journal,) = journal_of(sim_config, starts, outcome, RolloutParams())
    assert np.isfinite(observations).all() and (journal["kind"] == Kind.UNFILLED).any()
    assert not (journal["price"][journal["kind"] == Kind.LIMIT_ORDER] % 2).any()
    for episode, (side, lots, steps, *_) in enumerate(outcome.accounts["parent"].tolist()):
        booked = journal[(journal["episode"] == episode) & (journal["kind"] >= Kind.ACTIVE_FILL)]
        fills = booked[booked["kind"] != Kind.UNFILLED]
        assert booked["lots"].sum() == lots and booked["step"].max() < steps >= outcome.lengths[episode]
        assert (side * (fills["price"] - sim_config.market.mid_ticks[episode]) <= 1.5).all()
        ours, others = fills["lots"].cumsum(), volume[episode + fills["step"] + 1] - volume[episode]
        assert (ours <= 0.3 * (ours + others) + 1e-6).all()


@pytest.mark.parametrize(
    ("limit", "filled"),
    [({"limit_ticks": 25}, 30), ({"limit_ticks": 19}, 0), ({"max_participation": 0.2}, 10)],
)
def test_unfilled_lots_cost_what_the_close_would_and_are_listed(limit, filled):
    """The mid is 120, and others trade 40 lots. Of 100, the book offers 30 at 140 and the rest at 150."""
    records = in_time_order(WIDE, WIDE, trade(100, 40, "A"), WIDE, WIDE, WIDE)
    sim_config, starts = executing(records, 2, lots=100, fee=0.5, **limit), np.array([0])
    outcome = replay_orders(sim_config, starts, [[Send.WAIT] * 2])[0].outcome()
    assert outcome.results == pytest.approx([-(0.3 * 20 + 0.7 * 30 + 0.5)])
    blotter = blotter_of(sim_config, outcome, starts)
    lots = blotter.groupby("event")["lots"].sum()
    assert (lots.get("fill", 0), lots["unfilled"], blotter["position"].iloc[-1]) == (
        filled,
        100 - filled,
        filled,
    )
    assert blotter["result_ticks"].sum() == pytest.approx(outcome.results[0])


def test_a_schedule_catches_up_once_its_cap_allows():
    records = in_time_order(WIDE, WIDE, WIDE, trade(100, 900, "A"), *[WIDE] * 4)
    sim_config = executing(records, 4, lots=20, max_participation=0.1)
    outcome = play_rule(sim_config, plugin("task", "execute").rules(sim_config, {})["twap"], np.array([0]))
    assert outcome.ledger["taker_lots"][0].tolist() == [0, 0, 15, 5]


@pytest.mark.parametrize(("ticks", "prices"), [(0, [100, 150]), (1, [110, 140]), (-1, [90, 160])])
def test_prices_are_held_to_their_step_and_rounded_away_from_the_far_side(ticks, prices):
    sim_config = executing(in_time_order(*[book({103: 5}, {141: 5})] * 4), 2, price_step=10)
    simulator = replay_orders(sim_config, [0, 0], [[packed(Command("limit", ticks=ticks))]] * 2)[0]
    assert simulator.accounts["orders"]["price"][:, 0].tolist() == prices


def test_what_a_policy_sees_of_its_parent():
    """The first parent has the middle size and deadline. After a step it has 7 of 70 lots, and others 63."""
    records = in_time_order(WIDE, WIDE, trade(100, 63, "A"), *[WIDE] * 9)
    sim_config = executing(
        records, 7, lots=100, min_lots=40, min_horizon=3, limit_ticks=60, impact=0.1, half_life_ms=2
    )
    seen = dict(
        zip(sim_config.inputs, replay_orders(sim_config, [0], [[Send.BUY] * 2])[1][0, 1], strict=True)
    )
    expected = {"position": 0.9, "step_normalized": 0.2, "parent_lots": 0.7, "parent_steps": 5 / 7}
    expected |= {"schedule_lead": -0.1, "participation": 0.1, "room_to_limit": 0.5, "lots_allowed": 0.9}
    expected |= {"own_impact": 0.1 / 2}
    assert {name: seen[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"lots": 5, "min_lots": 6}, "task.min_lots=6 is more than task.lots=5"),
        ({"min_horizon": 31}, "task.min_horizon=31 is longer"),
        ({"min_horizon": "5s"}, "task.min_horizon=5s is a time"),
    ],
)
def test_impossible_ranges_are_refused(terms, cause):
    with pytest.raises(FoxrlError, match=cause):
        executing(rough_books(0, 150), 30, **terms)
