"""The tree of branches gives what playing each branch from its start gives."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from foxrl.learn.all_actions.branching import HostTrees
from foxrl.learn.all_actions.fused import FusedTrees
from foxrl.learn.all_actions.losses import mirror_descent
from foxrl.learn.engines.cpu import CpuEngine
from foxrl.learn.engines.fused import FusedEngine
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import VectorSimulator
from tests.sim.order_flow import order_flow
from tests.support.orders import mbo_of
from tests.support.parts import JITTER_NS, REACTION, market_of, network_of, plugin, sim_config_of

HORIZON, DECAY = 12, 0.8
PARENTS = {"task": "execute", "actions": "desk", "lots": 60, "min_lots": 20}
CASES = {
    "parents": PARENTS,
    "impact, reaction and exact queues": PARENTS | {"impact": 0.01, "reaction": REACTION, "fill": "exact"},
    "orders in flight": PARENTS | {"latency_us": 9000, "jitter_ns": JITTER_NS, "max_participation": 0.3},
    "quotes": {"task": "quote", "actions": "quotes", "fee": 0.1, "lots": 3},
    "trading": {"task": "trade", "actions": "full", "lots": 8, "max_position": 24},
}


@torch.no_grad()
def played(sim_config, window, network, trunks, choose):
    """Each of these trunks from its start. `choose` turns a step and its logits into actions."""
    simulator = VectorSimulator(
        sim_config, Window(window.market_data, window.accounts[trunks]), RolloutParams()
    )
    memory, held = network.start(len(trunks), torch.device("cpu")), []
    for step in range(HORIZON):
        simulator.observe()
        outputs, memory = network.step(torch.tensor(simulator.observations), memory)
        held.append(simulator.accounts["position"].copy())
        simulator.act(choose(step, network.head.values(outputs).numpy()))
    return simulator.outcome(), np.transpose(held)


def check(case, encoder, trees_of, **tolerance):
    """Gives the steps that the tree simulated, as a share of those that its branches have."""
    market = market_of(mbo_of(order_flow(3, "anywhere", 1500)), 3)
    sim_config, random = sim_config_of(market, HORIZON, **CASES[case]), np.random.default_rng(0)
    network, actions = network_of(sim_config, encoder), sim_config.actions
    if "min_lots" in CASES[case]:  # so that parents last
        network.head.linear.bias.data[2:7] -= 10
    starts, drawn = random.integers(len(market) - HORIZON, size=12), RolloutParams(7, 0)
    trees = trees_of(sim_config, network, plugin("selector", "softmax"))
    wanted, acting = random.random((12, HORIZON)) < 0.6, deepcopy(network).to(trees.engine.device)
    tree = trees.grow(acting, *trees.windows(starts), drawn, wanted, DECAY)

    own, experience = trees.engine.play(acting, starts, drawn, record=True)
    is_fork, taken = tree.is_fork.cpu().numpy(), experience.actions.cpu().numpy()
    np.testing.assert_array_equal(is_fork, wanted & (np.arange(HORIZON) < own.lengths[:, None]))
    np.testing.assert_array_equal(tree.returns, own.returns)
    (window,) = sim_config.data_loader.windows(starts)
    trunks, forks = (each.repeat(actions) for each in np.nonzero(is_fork))
    tried = np.arange(len(trunks)) % actions

    def choose(step, logits):
        return np.select([step < forks, step == forks], [taken[trunks, step], tried], logits.argmax(1))

    outcome, held = played(sim_config, window, network, trunks, choose)
    rows, later = starts[trunks, None] + np.arange(HORIZON), np.arange(HORIZON) - forks[:, None]
    moves = held * np.diff(market.mid_ticks)[rows] / sim_config.mandate.lots_a_result
    values = ((outcome.rewards - moves * (1 - DECAY ** later.clip(0))) * (later >= 0)).sum(1)
    assert is_fork.sum() > 20 and values.std() > 0.1
    np.testing.assert_allclose(tree.values.cpu()[is_fork].ravel(), values, **tolerance)
    return (tree.steps - own.lengths.sum()) / (outcome.lengths - forks).sum()


@pytest.mark.parametrize(("case", "encoder"), [*((case, "mlp") for case in CASES), ("parents", "mamba2")])
def test_each_value_is_that_of_a_whole_replay(case, encoder):
    share = check(case, encoder, lambda *parts: HostTrees(CpuEngine(*parts), parts[1]), atol=1e-6)
    assert share < (0.8 if encoder == "mlp" and "flight" not in case else 1.1)


@pytest.mark.parametrize(
    ("case", "encoder"),
    [
        ("impact, reaction and exact queues", "mlp"),
        *(
            pytest.param(case, "mlp", marks=pytest.mark.long)
            for case in ("orders in flight", "quotes", "trading")
        ),
        pytest.param("parents", "mamba2", marks=pytest.mark.long),
    ],
)
def test_so_is_each_of_the_kernels(case, encoder, device, monkeypatch):
    monkeypatch.setattr("foxrl.learn.all_actions.fused._STEPS_A_LAUNCH", 10_000)
    assert (
        check(case, encoder, lambda *parts: FusedTrees(FusedEngine(*parts), parts[1]), rtol=1e-5, atol=1e-4)
        == 1
    )


def test_the_loss_is_least_a_step_along_the_advantages():
    old, advantages = torch.tensor([2.0, 0.0, -1.0]), torch.tensor([-0.3, 0.1, 0.2])
    logits = torch.tensor([0.5 * 2 - 0.6, 0.2, 0.5 * -1 + 0.4], requires_grad=True)
    least = mirror_descent(logits, old, advantages, step=2, kept=0.5)
    least.backward()
    assert logits.grad.abs().max() < 1e-6 and least < mirror_descent(old, old, advantages, step=2, kept=0.5)
