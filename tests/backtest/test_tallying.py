import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foxrl.backtest.episodes import AS_TESTED, Scenario, View
from foxrl.backtest.replaying import SentOrders
from foxrl.backtest.tallying import DeviceBlocks, Policies
from foxrl.judge.intervals import Blocks, covered_rows
from foxrl.learn.agent import Policy
from foxrl.learn.engines.fused import FusedEngine
from tests.support.books import rough_books
from tests.support.parts import market_of, network_of, plugin, sim_config_of


@given(st.lists(st.integers(0, 60), min_size=1), st.integers(1, 9))
def test_each_step_finds_its_row_among_the_covered_ones(starts, horizon):
    rows = np.array(starts)[:, None] + np.arange(horizon)
    np.testing.assert_equal(
        covered_rows(np.array(starts), horizon), np.unique(rows.ravel(), return_inverse=True)
    )


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("members", [1, 3])
def test_block_sums_on_the_device_equal_those_of_numpy(where, members):
    random = np.random.default_rng(0)
    blocks = Blocks(np.sort(random.integers(0, 900, 200)), 13, np.arange(1000) * 10**6)
    rewards = random.normal(size=(members, 200, 13)).astype(np.float32)
    found = DeviceBlocks(blocks, torch.device(where)).add_up(torch.from_numpy(rewards).to(where))
    np.testing.assert_equal(list(map(vars, found)), [vars(blocks.add_up(own)) for own in rewards])


def test_policies_that_play_together_get_what_each_gets_alone(device, monkeypatch):
    market = market_of(rough_books(0, 300))
    sim_config, starts = sim_config_of(market, 9), np.arange(0, 200, 5)
    trial = Scenario(sim_config, starts, {AS_TESTED: View(Blocks(starts, 9, market.row_ns))})
    policies = [Policy(network_of(sim_config, seed=seed), 0.0, 1.0) for seed in range(3)]
    engine = FusedEngine(sim_config, policies[0].network, plugin("selector", "epsilon"), True, 1)
    monkeypatch.setattr("foxrl.backtest.tallying._MOST_STEPS", 2 * 9 * len(starts))
    together = list(Policies(policies).tallies(engine, trial, keeps_orders=True))
    alone = [policy.play(engine, starts) for policy in policies]
    for tally, own in zip(together, alone, strict=True):
        np.testing.assert_equal(vars(tally.sums[AS_TESTED]), vars(trial.add_up(own.money)[AS_TESTED]))
        np.testing.assert_equal(tally.orders, SentOrders.of(own))
    assert len({own.money.sum() for own in alone}) == 3
