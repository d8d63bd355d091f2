"""Data that does not fit on one tape plays as if it did."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.baselines.play import play_rule, random_orders
from foxrl.learn.engines.cpu import CpuEngine
from foxrl.market.splits import split_market
from foxrl.sim.config import Steering
from tests.support.books import rough_tape
from tests.support.parts import environment_of, market_of, network_of, plugin

latencies, budgets = st.sampled_from([0, 500, 20_000]), st.sampled_from([1, 20_000, 60_000])


@pytest.fixture
def market(monkeypatch):
    monkeypatch.setattr("foxrl.market.packing.BLOCK_RECORDS", 37)
    records = rough_tape(4, 900)
    records["ts_recv"][500:] += 10**11
    return market_of(records, 3, alpha=lambda ns: np.sin(ns % 1013.0))


@given(latencies, budgets, st.integers(0, 99))
def test_windows_equal_the_whole(market, latency_us, budget, seed):
    environment = environment_of(market, 12, latency_us=latency_us, lots=3)
    starts = np.random.default_rng(seed).choice(split_market(market, 12, (0.2, 0.2), 0).train.starts, 20)
    network = network_of(environment)
    engine = CpuEngine(environment, network, plugin("selector", "epsilon"))

    def play():
        outcome, experience = engine.play(network, starts, Steering(seed, 1.0, 0.6), record=True)
        return (
            outcome.rewards,
            *experience,
            play_rule(environment, random_orders(environment.orders), starts).rewards,
        )

    whole = play()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foxrl.sim.market_data.WINDOW_BYTES", budget)
        assert len(list(environment.tapes.windows(starts))) > (budget < 60_000)
        for ours, expected in zip(play(), whole, strict=True):
            np.testing.assert_array_equal(ours, expected)


@given(latencies, budgets)
def test_the_parts_make_up_the_whole(market, monkeypatch, latency_us, budget):
    monkeypatch.setattr("foxrl.sim.market_data.WINDOW_BYTES", budget)
    tapes = environment_of(market, 12, latency_us=latency_us).tapes
    for parts, whole in zip(zip(*tapes.whole_in_parts(), strict=True), tapes.whole, strict=True):
        assert len(parts) > 1
        np.testing.assert_array_equal(np.concatenate(parts), whole)
