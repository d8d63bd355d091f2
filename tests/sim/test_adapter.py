import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.baselines.play import play_rule, random_orders
from foxrl.offline.demonstrations import constant_demonstrator, record_on_market, rule_demonstrator
from foxrl.sim.commands import LOTS_BIT, Send, sized
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import VectorSimulator
from tests.support.books import rough_books
from tests.support.parts import market_of, plugin, schedule_of, sim_config_of

MARKET = market_of(rough_books(0, 1500), interval=2)
STARTS = np.arange(0, 400, 7)


def adapted(task, horizon=20, actions="continuous", **terms):
    return sim_config_of(MARKET, horizon, actions, task=task, **terms)


def sent_for(sim_config, *points):
    """The lots and the order of each step of one episode."""
    data_loader = sim_config.data_loader
    episodes = VectorSimulator(
        sim_config, Window(data_loader.whole, data_loader.accounts_on_whole(STARTS[:1])), RolloutParams()
    )
    for point in points:
        episodes.act(np.array([point]))
    return [
        (packed >> LOTS_BIT, packed & 0xFF)
        for packed in episodes.outcome().sent[0, : len(points), 0].tolist()
    ]


@given(st.integers(1, 60), st.integers(1, 200))
def test_size_zero_at_market_is_twap(lots, horizon):
    """So long as each child fills: here none arrives before the end."""
    sim_config = adapted("execute", horizon, lots=lots, latency_us=10**9)
    sent = [size for size, _ in sent_for(sim_config, *[(0, 1)] * horizon)]
    assert sent == schedule_of("twap", lots, horizon)


@pytest.mark.parametrize(
    ("point", "order"),
    [  # 400 lots in 20 steps: an even pace is 20
        ((0, 1), (20, Send.BUY)),
        ((-0.5, 1), (10, Send.BUY)),
        ((0.4, 1), (90, Send.BUY)),  # 20 x the root of 20 steps
        ((0.8, 0.81), (400, Send.BUY)),
        ((0, 0.65), (10, Send.BUY)),
        ((0, 0), (20, Send.BUY_AT_BEST)),
        ((1, -0.6), (400, Send.BUY_AT_SECOND)),
        ((-0.9, 1), (0, Send.WAIT)),
    ],
)
def test_a_parent_order(point, order):
    assert sent_for(adapted("execute", lots=400), point) == [order]


@pytest.mark.parametrize(
    ("points", "orders"),
    [
        ([(0.5, 1), (0.5, 1), (-1, 1)], [(5, Send.BUY), (0, Send.WAIT), (15, Send.SELL)]),
        ([(-0.4, 0.65)], [(2, Send.SELL)]),
        (
            [(0.1, 1), (0.2, 0), (-1, -1)],
            [(0, Send.WAIT), (2, Send.BUY_AT_BEST), (10, Send.SELL_AT_SECOND)],
        ),
    ],
)
def test_a_target_position_counts_the_lots_in_flight(points, orders):
    assert sent_for(adapted("trade", lots=4, max_position=10, latency_us=10**9), *points) == orders


def test_in_the_dead_band_only_urgency_cancels():
    sent = sent_for(adapted("trade"), (1, -1), (0, 0), (0, 1), (0, 1))
    assert sent == [(1, Send.BUY_AT_SECOND), (0, Send.WAIT), (0, Send.CANCEL), (0, Send.WAIT)]


@pytest.mark.parametrize(
    ("task", "terms"),
    [
        ("trade", {}),
        ("trade", {"lots": 2, "max_position": 6}),
        ("execute", {}),
        ("execute", {"lots": 20}),
        ("execute", {"actions": "continuous_desk", "lots": 40, "min_lots": 10, "min_horizon": 50}),
    ],
)
def test_an_order_s_cell_sends_that_order(task, terms):
    sim_config = adapted(task, 60, fee=0.1, **terms)
    table = sim_config.commands  # a parent's adapter has no cancel
    rules = [random_orders(table[table[:, 0] != Send.CANCEL])]
    if task == "execute":
        rules += [
            plugin("task", "execute").rules(sim_config, {})["follow"],
            lambda episodes, _: sized(Send.BUY, episodes.accounts["step"] % 3),
        ]
    for rule in rules:
        expected = play_rule(sim_config, rule, STARTS, key=5)
        shown = record_on_market(sim_config, rule_demonstrator(rule), STARTS, key=5, noise=0)
        np.testing.assert_array_equal(shown.lengths, expected.lengths)
        np.testing.assert_allclose(shown.returns(), expected.returns, atol=1e-9)
        assert np.abs(shown.actions).max() <= 1 and len(np.unique(shown.actions)) > shown.lengths.sum()


def test_a_recording_holds_the_noisy_action_that_was_sent_and_shows_the_carry():
    sim_config = adapted("execute", lots=7)
    shown = record_on_market(sim_config, constant_demonstrator(0, 0.9), STARTS[:1], key=1, noise=0.2)
    sent = sent_for(sim_config, *shown.actions[:-1])
    carried = shown.observations[:-1, sim_config.inputs.index("lot_carried")]
    left = shown.observations[:-1, sim_config.inputs.index("position")]
    assert 0.05 < shown.actions[:, 0].std() < 0.4 and 0 <= carried.min() < carried.max() < 1
    assert [order == Send.BUY for _, order in sent[:-1]] == (np.diff(left) < 0).tolist()
