"""Market data that does not fit in one window plays as if it did."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.baselines.play import play_rule, random_orders
from foxrl.learn.engines.cpu import CpuEngine
from foxrl.market.splits import split_market
from foxrl.sim.config import RolloutParams
from tests.sim.order_flow import order_flow
from tests.support.books import rough_books
from tests.support.orders import mbo_of
from tests.support.parts import market_of, network_of, plugin, sim_config_of

latencies, budgets = st.sampled_from([0, 500, 20_000]), st.sampled_from([1, 20_000, 60_000])


@pytest.fixture(params=[(3, False), ("3ms", False), (3, True), ("3ms", True)], ids=str)
def market(request, monkeypatch):
    monkeypatch.setattr("foxrl.market.packing.BLOCK_RECORDS", 37)
    interval, has_order_ids = request.param
    records = mbo_of(order_flow(4, "anywhere", 900)) if has_order_ids else rough_books(4, 900)
    records["ts_recv"][500:] += 10**8
    return market_of(records, interval, max_gap_s=0.02, alpha=lambda ns: np.sin(ns % 1013.0))


@given(latencies, budgets, st.integers(0, 99))
def test_windows_equal_the_whole(market, latency_us, budget, seed):
    fill = "exact" if market.has_order_ids else "pessimistic"
    sim_config = sim_config_of(market, 12, latency_us=latency_us, fill=fill, lots=3, impact=0.01)
    starts = np.random.default_rng(seed).choice(split_market(market, 12, (0.2, 0.2), 0).train.starts, 20)
    network = network_of(sim_config)
    engine = CpuEngine(sim_config, network, plugin("selector", "epsilon"))

    def play():
        outcome, experience = engine.play(network, starts, RolloutParams(seed, 1.0, 0.6), record=True)
        return (
            outcome.rewards,
            *experience,
            play_rule(sim_config, random_orders(sim_config.commands), starts).rewards,
        )

    whole = play()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foxrl.sim.market_data.WINDOW_BYTES", budget)
        assert len(list(sim_config.data_loader.windows(starts))) > (budget < 60_000)
        for ours, expected in zip(play(), whole, strict=True):
            np.testing.assert_array_equal(ours, expected)


@given(latencies, budgets)
def test_the_parts_make_up_the_whole(market, monkeypatch, latency_us, budget):
    monkeypatch.setattr("foxrl.sim.market_data.WINDOW_BYTES", budget)
    data_loader = sim_config_of(market, 12, latency_us=latency_us).data_loader
    for parts, whole in zip(zip(*data_loader.whole_in_parts(), strict=True), data_loader.whole, strict=True):
        assert len(parts) > 1
        np.testing.assert_array_equal(np.concatenate(parts), whole)
