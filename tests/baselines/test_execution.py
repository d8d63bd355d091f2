"""Parent orders, and the rules that work them. Even episodes buy and odd ones sell."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.baselines.play import play_rules
from foxrl.market.splits import split_market
from tests.support.books import TICK, book, in_time_order, mirrored, rough_books, trade
from tests.support.parts import load, market_of, plugin, replay_orders, schedule_of, sim_config_of

TASK = plugin("task", "execute")
seeds, latencies = st.integers(0, 999), st.sampled_from([0, 500, 20_000])


def results(sim_config, starts, limit=np.inf):
    rules = TASK.rules(sim_config, {"settings": {"rule": {"imbalance_limit": limit}}})
    return dict(zip(rules, play_rules(sim_config, list(rules.values()), starts), strict=True))


def random_orders(sim_config, seed, episodes):
    return np.random.default_rng(seed).choice(
        sim_config.commands[:, 0], (episodes, sim_config.horizon), p=[0.5, 0.1, 0.2, 0.19, 0.01]
    )


@given(seeds, latencies, st.sampled_from([1, 7, 200]))
def test_exactly_the_parent_is_traded_and_rewards_sum_to_minus_the_shortfall(seed, latency_us, lots):
    market, starts = market_of(rough_books(seed, 150), 2), np.arange(20)
    sim_config = sim_config_of(market, 30, fee=0.3, latency_us=latency_us, task="execute", lots=lots)
    episodes, observations, _ = replay_orders(sim_config, starts, random_orders(sim_config, seed, 20))
    for outcome in (episodes.outcome(), *results(sim_config, starts, 0.7).values()):
        accounts = outcome.accounts
        assert (accounts["lots_traded"] == lots).all() and not accounts["position"].any()
        shortfall = -accounts["cash"] / lots - accounts["side"] * market.mid_ticks[starts] + 0.3
        assert outcome.returns == pytest.approx(-shortfall, abs=1e-4)
    share_left = observations[..., sim_config.inputs.index("position")]
    assert (share_left[:, 0] == 1).all() and (np.diff(share_left) <= 0).all()
    np.testing.assert_array_equal(episodes.outcome().lengths, (share_left > 0).sum(1))


@given(seeds, latencies, st.sampled_from(["pessimistic", "probabilistic"]))
def test_a_sale_is_a_purchase_in_the_mirrored_market(seed, latency_us, model):
    records = rough_books(seed, 150, around=10**6)
    flipped = mirrored(records)
    flipped["price"] += 2 * 10**6 * TICK
    flipped["levels"]["price"] += 2 * 10**6 * TICK * (flipped["levels"]["size"] > 0)
    played = []
    for books, episode in ((records, 1), (flipped, 0)):
        sim_config = sim_config_of(
            market_of(books, 2), 30, latency_us=latency_us, task="execute", fill=model, lots=30
        )
        episodes, observations, _ = replay_orders(
            sim_config, [5, 5], random_orders(sim_config, seed, 1).repeat(2, 0)
        )
        played.append((episodes.ledger["money"][episode], observations[episode]))
    np.testing.assert_array_equal(played[0][0], played[1][0])
    np.testing.assert_allclose(played[0][1], played[1][1], atol=1e-3)


def test_schedules():
    assert np.flatnonzero(schedule_of("twap", 4, 10)).tolist() == [0, 2, 5, 7]
    assert schedule_of("twap", 7, 3) == [3, 2, 2] and schedule_of("twap", 1, 3) == [1, 0, 0]
    assert schedule_of("almgren_chriss", 7, 60, urgency=1e-3) == schedule_of("twap", 7, 60)
    # Half is left where sinh(2 (1 - t)) = sinh(2) / 2, at t = 0.3217.
    assert np.flatnonzero(schedule_of("almgren_chriss", 2, 1000)).tolist() == [0, 321]


def test_each_rule_on_a_market_that_runs_away_from_a_buyer():
    def at(bid):
        return book({bid: 5, bid - 1: 5}, {bid + 1: 1, bid + 2: 5})

    market = market_of(
        in_time_order(at(100), at(100), at(101), trade(101, 9, "A"), at(101), at(103), at(103))
    )
    sim_config = sim_config_of(market, 4, task="execute", lots=2, child_lots=2)
    paid = {
        name: -outcome.accounts["cash"][0]
        for name, outcome in results(sim_config, np.array([0]), 0.8).items()
    }
    assert (
        paid.items()
        >= {
            "cross": 101 + 102,
            "twap": 101 + 102,  # at steps 0 and 2
            "almgren_chriss": 101 + 102,  # at steps 0 and 1
            "join": 104 + 105,
            "follow": 2 * 101,
            "rule": 101 + 102,  # five lots against one is above its limit
        }.items()
    )


def test_follow_all_is_follow_with_one_child():
    market, starts = market_of(rough_books(0, 150), 2), np.arange(20)
    small, whole = (
        results(sim_config_of(market, 30, task="execute", lots=20, child_lots=n), starts) for n in (2, 20)
    )
    np.testing.assert_array_equal(small["follow_all"].rewards, whole["follow"].rewards)
    assert "follow_all" not in whole and (small["follow"].rewards != whole["follow"].rewards).any()


def test_the_actions_of_a_parent_order():
    full, pruned = (TASK.orders(plugin("actions", name)) for name in ("full", "pruned"))
    assert pruned == (0, 1, 7) and len(full) == 5
    market = market_of(rough_books(0, 20))
    mandates = (TASK.mandate({"lots": lots}, market, 5) for lots in (1, 9, 20, 105))
    assert [mandate.order_lots for mandate in mandates] == [1, 1, 2, 10]


@pytest.mark.parametrize(
    ("folder", "measured"),
    [
        ("es", {"cross": (0.521, 0.005), "join": (0.37, 0.07), "follow": (0.09, 0.04)}),
        ("soun", {"cross": (0.603, 0.007), "join": (0.53, 0.08), "follow": (0.34, 0.06)}),
    ],
)
def test_the_rules_cost_what_an_earlier_simulator_measured(real_data, folder, measured):
    market = load(real_data / folder, snapshot_interval=10)
    sim_config = sim_config_of(market, 60, task="execute")
    outcomes = results(
        sim_config, sim_config.episodes_from(split_market(market, 60, (0.2, 0.2), 0).test.starts)
    )
    for name, (shortfall, error) in measured.items():
        assert -outcomes[name].returns.mean() == pytest.approx(shortfall, abs=error)
