"""The tree of branches gives what playing each branch from its start gives."""

import numpy as np
import pytest
import torch

from foxrl.learn.all_actions.branching import Script, grow
from foxrl.learn.all_actions.losses import mirror_descent
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import VectorSimulator
from tests.sim.order_flow import order_flow
from tests.support.orders import mbo_of
from tests.support.parts import JITTER_NS, REACTION, market_of, network_of, sim_config_of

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


@pytest.mark.parametrize(("case", "encoder"), [*((case, "mlp") for case in CASES), ("parents", "mamba2")])
def test_each_value_is_that_of_a_whole_replay(case, encoder):
    market = market_of(mbo_of(order_flow(3, "anywhere", 1500)), 3)
    sim_config, random = sim_config_of(market, HORIZON, **CASES[case]), np.random.default_rng(0)
    network, actions = network_of(sim_config, encoder), sim_config.actions
    if "min_lots" in CASES[case]:  # so that parents last
        network.head.linear.bias.data[2:7] -= 10
    starts = random.integers(len(market) - HORIZON, size=12)
    (window,) = sim_config.data_loader.windows(starts)
    noise = random.gumbel(size=(12, HORIZON, actions)) * (random.random((12, HORIZON, 1)) < 0.3) * 5
    tree = grow(sim_config, window, network, Script(random.random((12, HORIZON)) < 0.6, noise), DECAY)

    own, _ = played(
        sim_config, window, network, np.arange(12), lambda step, logits: (logits + noise[:, step]).argmax(1)
    )
    np.testing.assert_array_equal(tree.lengths, own.lengths)
    np.testing.assert_array_equal(tree.rewards, own.rewards)
    trunks, forks = (each.repeat(actions) for each in np.nonzero(tree.is_fork))
    tried = np.arange(len(trunks)) % actions

    def choose(step, logits):
        before = (logits + noise[trunks, step]).argmax(1)
        return np.select([step < forks, step == forks], [before, tried], logits.argmax(1))

    outcome, held = played(sim_config, window, network, trunks, choose)
    rows, later = starts[trunks, None] + np.arange(HORIZON), np.arange(HORIZON) - forks[:, None]
    moves = held * np.diff(market.mid_ticks)[rows] / sim_config.mandate.lots_a_result
    values = ((outcome.rewards - moves * (1 - DECAY ** later.clip(0))) * (later >= 0)).sum(1)
    assert tree.is_fork.sum() > 20 and values.std() > 0.1
    np.testing.assert_allclose(tree.values[tree.is_fork].ravel(), values, atol=1e-6)
    separate = (outcome.lengths - forks).sum()
    assert (
        tree.steps < 0.8 * separate
        if encoder == "mlp" and "flight" not in case
        else tree.steps <= 1.1 * separate
    )


def test_the_loss_is_least_a_step_along_the_advantages():
    old, advantages = torch.tensor([2.0, 0.0, -1.0]), torch.tensor([-0.3, 0.1, 0.2])
    logits = torch.tensor([0.5 * 2 - 0.6, 0.2, 0.5 * -1 + 0.4], requires_grad=True)
    least = mirror_descent(logits, old, advantages, step=2, kept=0.5)
    least.backward()
    assert logits.grad.abs().max() < 1e-6 and least < mirror_descent(old, old, advantages, step=2, kept=0.5)
