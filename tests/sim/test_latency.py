import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.config.schema import Costs, Settings
from foxrl.launch.overrides import config_of
from foxrl.sim.latency import due_ns, due_times_ns, latencies_ns
from tests.support.books import MS, START_NS, rough_books
from tests.support.command import TINY, foxrl, train
from tests.support.parts import JITTER_NS, market_of, sim_config_of


def costs_of(*settings):
    return Settings.of(config_of(settings)).episode.costs


def test_each_sum_of_an_order_s_sample_and_a_feed_s_is_as_likely_as_another():
    costs = costs_of("latency_us=[100,200,1000]", "feed_latency_us=[0,5]")
    drawn, counts = np.unique(latencies_ns(costs, START_NS + 10**9 * np.arange(60_000)), return_counts=True)
    assert (drawn / 1000).tolist() == [100, 105, 200, 205, 1000, 1005]
    assert counts == pytest.approx(10_000, rel=0.04) and costs.longest_latency_ns == 1_005_000


def test_constants_add_up():
    assert costs_of("latency_us=[300,300]", "feed_latency_us=20") == costs_of("latency_us=320")


def test_orders_arrive_in_order_and_a_lone_one_is_not_held_up():
    costs, sent_ns = Costs(latency_ns=MS, jitter_ns=JITTER_NS), START_NS + np.arange(500) * MS // 4
    alone, due = [due_ns(costs, ns) for ns in sent_ns.tolist()], due_times_ns(costs, sent_ns)
    assert (np.diff(alone) < 0).any() and (np.diff(due) >= 0).all()
    assert (due >= alone).all() and set(due) <= set(alone)


@given(st.integers(0, 999))
def test_an_episode_meets_the_same_latencies_in_any_window(seed):
    sim_config = sim_config_of(market_of(rough_books(seed, 200), 2), 20, latency_us=600, jitter_ns=JITTER_NS)
    starts, loader = np.array([3, 50]), sim_config.data_loader
    (window,) = loader.own_windows(starts)
    for own, start in zip(window.accounts["start"], starts, strict=True):
        np.testing.assert_array_equal(window.market_data.due_ns[own:][:21], loader.whole.due_ns[start:][:21])


def test_a_run_takes_samples_and_stresses_their_mean():
    verdict = train("run", *TINY, "latency_us=[1000,7000]", "feed_latency_us=500", "stress_episodes=8")
    assert verdict["latency_us"] == 4500
    assert "latency_us=9000, on average" in [row["case"] for row in verdict["stress"]]


@pytest.mark.parametrize("value", ["[]", "[1,-2]", "slow", "[[1]]"])
def test_impossible_samples_are_refused(value):
    result = foxrl(*TINY, f"latency_us={value}")
    assert result.status == 2 and "latency_us" in result.err
