"""The GPU engines with continuous actions. As in test_engines, the reference replays the engine's own."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.cpu import CpuEngine
from foxrl.learn.engines.external import ExternalCpuEngine, ExternalStepEngine
from foxrl.learn.engines.fused import FusedEngine
from foxrl.learn.engines.step import StepEngine
from foxrl.sim.commands import Send
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import VectorSimulator
from tests.support.books import rough_books
from tests.support.parts import TorchOnlyGru, flow_network, market_of, plugin, sim_config_of, training_of

EXPLORING = RolloutParams(key=2**62 + 5, exploration=0.3)
MARKET = market_of(rough_books(0, 1500), interval=3)


def adapted(task, actions="continuous", **terms):
    return sim_config_of(MARKET, 25, actions, fee=0.1, latency_us=1500, task=task, **terms)


@torch.no_grad()
def check(engine, network, episodes, rollout_params):
    sim_config = engine.sim_config
    starts = np.random.default_rng(episodes).integers(len(MARKET) - sim_config.horizon, size=episodes)
    outcome, experience = engine.play(
        deepcopy(network).to(engine.device), starts, rollout_params, record=True
    )
    observations, actions = experience.observations.cpu(), experience.actions.cpu()

    window = Window(sim_config.data_loader.whole, sim_config.data_loader.accounts_on_whole(starts))
    reference, memory = (
        VectorSimulator(sim_config, window, rollout_params, normals=engine.draws),
        network.start(episodes, "cpu"),
    )
    exploration, misses = rollout_params.exploration and torch.tensor(rollout_params.exploration), 0
    for step in range(sim_config.horizon):
        reference.observe()
        seen, noise = torch.tensor(reference.observations), torch.tensor(reference.noise)
        torch.testing.assert_close(observations[:, step], seen, atol=1e-6, rtol=0)
        expected, _, memory = network.act(seen, memory, engine.selector, noise, exploration)
        misses += int((~torch.isclose(actions[:, step], expected, atol=1e-4, rtol=0)).any(1).sum())
        reference.act(actions[:, step].numpy())
    # A search may meet a near-tie.
    assert misses <= 0.005 * actions.numel() * engine.selector.uses_critics
    np.testing.assert_array_equal(outcome.sent, reference.outcome().sent)
    np.testing.assert_array_equal(outcome.ledger, reference.ledger)
    np.testing.assert_allclose(outcome.accounts["carried"], reference.accounts["carried"], atol=1e-6)
    outcome.accounts["carried"] = reference.accounts["carried"]
    np.testing.assert_array_equal(outcome.accounts, reference.accounts)
    return set(np.unique(outcome.sent & 0xFF).tolist())


@pytest.mark.parametrize(
    ("encoder", "shape"),
    [
        ("identity", {}),
        ("mlp", {"chunk": 3, "width": 20, "layers": 3, "frequencies": 4}),
        ("mamba2", {"layers": 1}),
    ],
)
def test_one_step_is_fused(device, encoder, shape):
    for sim_config, orders in (
        (adapted("trade", lots=3, max_position=9), set(Send) - {Send.FLATTEN, Send.FLATTEN_AT_BEST}),
        (
            adapted("execute", lots=40, min_order=3, bps=(1.1, 3.3)),
            {Send.WAIT, Send.BUY, Send.BUY_AT_BEST, Send.BUY_AT_SECOND},
        ),
    ):
        network = flow_network(len(sim_config.inputs), 2, encoder, **shape)
        engine = FusedEngine(sim_config, network, plugin("selector", "one_step"))
        assert check(engine, network, 65, EXPLORING) | check(engine, network, 33, RolloutParams(7)) == orders


def test_without_limit_orders_urgency_counts_for_nothing(device):
    sim_config = adapted("trade", "continuous_market", max_position=3)
    network = flow_network(len(sim_config.inputs), 2)
    engine = FusedEngine(sim_config, network, plugin("selector", "one_step"))
    assert check(engine, network, 33, EXPLORING) == {Send.WAIT, Send.BUY, Send.SELL}


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine, CpuEngine])
def test_two_depths_become_two_quotes(device, kind):
    sim_config = adapted("quote", "continuous_quotes", lots=2)
    network = flow_network(len(sim_config.inputs), 2)
    sent = check(kind(sim_config, network, plugin("selector", "one_step")), network, 65, EXPLORING)
    assert sent == {Send.CANCEL, Send.BUY_AT_BEST, Send.SELL_AT_BEST, Send.FLATTEN}


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize("episodes", [1, 31, 1025])
def test_any_number_of_episodes(device, kind, episodes):
    sim_config = adapted("execute", lots=20)
    network = flow_network(len(sim_config.inputs), 2)
    check(kind(sim_config, network, plugin("selector", "one_step")), network, episodes, EXPLORING)


@pytest.mark.parametrize("kind", [StepEngine, CpuEngine])
@pytest.mark.parametrize(
    ("selector", "encoder", "chunk"),
    [("best_of_n", "mamba2", 1), ("qgbs", TorchOnlyGru, 3)],
    ids=["n", "qgbs"],
)
def test_searches_run_between_the_simulator_s_steps(device, kind, selector, encoder, chunk):
    sim_config = adapted("trade", lots=2, max_position=4)
    network = flow_network(len(sim_config.inputs), 2, encoder, chunk)
    engine = kind(sim_config, network, plugin("selector", selector))
    for rollout_params in (RolloutParams(3), EXPLORING, RolloutParams(4)):
        check(engine, network, 33, rollout_params)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine, CpuEngine])
def test_nan_is_noticed(device, kind):
    sim_config = adapted("execute", lots=20)
    network = flow_network(len(sim_config.inputs), 2)
    engine = kind(sim_config, network, plugin("selector", "one_step"))
    network.head.layers[0].bias.data[3] = torch.nan
    with pytest.raises(Diverged):
        engine.play(network.to(engine.device), np.arange(5), RolloutParams())


@pytest.mark.parametrize("selector", ["one_step", "qgbs"])
def test_a_box_passes_through_pinned_memory(device, selector):
    external, network = plugin("task", "goal").open(1, True), flow_network(4, 2, chunk=2)
    engines = [
        kind(external, network, plugin("selector", selector))
        for kind in (ExternalStepEngine, ExternalCpuEngine)
    ]
    for rollout_params in (EXPLORING, RolloutParams(1)):
        ours, expected = (
            engine.play(network, np.arange(9), rollout_params, record=True)[1].actions.cpu()
            for engine in engines
        )
        torch.testing.assert_close(ours[:, :6], expected[:, :6], atol=1e-3, rtol=0)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "overrides",
    [("agent.loss=mf", "encoder=mamba2"), ("agent.loss=lsd", "agent.chunk=3"), ("agent.loss=psd",)],
)
def test_a_graph_learns_as_eager_torch_does(overrides):
    weights = []
    for uses_graphs in (True, False):
        settings = "agent=flowmap", "horizon=20", "loader.events=2000", "agent.online_cloning=0.5", *overrides
        learner = training_of(*settings).agent.members[0].learner
        for update in learner.updates.values():
            update.is_graph = uses_graphs
        for key, online in enumerate((False, False, True, True)):
            learner.learn(torch.linspace(0, 1, 4)[:, None] * torch.tensor([1e-3, 1]), key, online)
        assert (learner.name == "graphs") == uses_graphs
        weights.append(learner.network.state_dict() | learner.targets.state_dict())
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_a_desk_s_prices_for_a_range_of_parents(device):
    sim_config = adapted("execute", "continuous_desk", lots=40, min_lots=4, min_horizon=5)
    network = flow_network(len(sim_config.inputs), 2)
    engine = FusedEngine(sim_config, network, plugin("selector", "one_step"))
    assert {Send.BUY, Send.BUY_AT_BEST, Send.BUY_AT_SECOND} < check(engine, network, 65, EXPLORING)
