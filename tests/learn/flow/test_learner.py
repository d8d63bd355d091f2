"""The learner, with the product's own networks."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from foxrl.learn.flow.learner import FlowLearner
from foxrl.learn.flow.replay import ChunkReplay
from foxrl.offline.transitions import Transitions
from tests.support.parts import TorchOnlyGru, flow_network, plugin

CPU = torch.device("cpu")


def learner_for(network, cut_short=False, gamma=0.5, **settings):
    """Episodes of one step, which pays 1 + the action, and leads back to the same state."""
    actions = np.random.default_rng(0).uniform(-0.5, 0.5, (500, 1, 1))
    arrays = np.ones((500, 2, 1)), actions, 1 + actions[..., 0]
    replay = ChunkReplay(1000, 1, 1, network.chunk, network.encoder.context, gamma, CPU)
    replay.add(Transitions.of_batch(arrays, np.ones(500, int), np.full(500, cut_short)))
    return FlowLearner(network, replay, plugin("agent", "flowmap", batch_size=64, **settings), 1.0)


def learn(learner, updates, online):
    rates = torch.linspace(5e-3, 0, updates)
    learner.learn(torch.stack([rates, torch.ones(updates)], 1), int(online), online)


def value_at_zero(network):
    return network.critics(
        network.critics.encode(torch.ones(1, 1, 1))[:, :, 0], torch.zeros(1, 1, 1)
    ).flatten()


@pytest.mark.parametrize(("cut_short", "samples"), [(False, 4), (True, 1), (True, 16)])
def test_both_critics_learn_the_value_of_the_best_of_n(cut_short, samples):
    """With a time limit Q(0) = 1 + Q(best) / 2 and Q(best) = Q(0) + best, so Q(0) = 2 + best."""
    network = flow_network(1, 1, width=16)
    learn(learner_for(network, cut_short, target_samples=samples, tau=0.2, loss="psd"), 300, online=False)
    best = network.head.one_step(torch.ones(2000, samples, 1)).amax(1).mean().item()
    assert (best > 0.15) == (samples == 16) or not cut_short
    np.testing.assert_allclose(value_at_zero(network).detach(), 2 + best if cut_short else 1, atol=0.05)


def test_online_the_action_moves_by_eta_from_an_anchor_that_stays():
    network = flow_network(1, 1, width=16)
    learner = learner_for(network, eta=0.25, adaptive_eta=False, loss="psd")
    learn(learner, 200, online=False)
    network.set_anchor()
    cloned, noise = deepcopy(network.head), torch.linspace(-1.5, 1.5, 50)[:, None]
    for _ in range(2):
        learn(learner, 150, online=True)
        moved = network.head.one_step(torch.ones(1), noise) - cloned.one_step(torch.ones(1), noise)
        np.testing.assert_allclose(moved.detach(), 0.25, atol=0.03)
    torch.testing.assert_close(network.as_cloned().head.state_dict(), cloned.state_dict(), rtol=0, atol=0)


def test_targets_follow_at_tau_and_every_encoder_is_trained():
    network = flow_network(1, 1, "mlp")
    learner, before = learner_for(network, tau=0.25), deepcopy(network.state_dict())
    learn(learner, 1, online=False)
    for name, live in network.state_dict().items():
        assert torch.equal(live, before[name]) == name.startswith("anchor."), name
    for name, target in learner.targets.state_dict().items():
        key = f"critics.{name}"
        torch.testing.assert_close(target, 0.75 * before[key] + 0.25 * network.state_dict()[key])


@pytest.mark.parametrize("encoder", ["identity", "mamba2", TorchOnlyGru])
@pytest.mark.parametrize("chunk", [1, 3])
def test_acting_step_by_step_takes_the_plans_of_the_whole_episode(encoder, chunk):
    network, selector = flow_network(3, 2, encoder, chunk), plugin("selector", "qgbs")
    observations, draws = torch.randn(5, 24, 3), torch.randn(5, 24, network.draws(selector, 2))
    memory, actions = network.start(5, CPU), []
    with torch.no_grad():
        for step in range(24):
            action, _, memory = network.act(observations[:, step], memory, selector, draws[:, step], None)
            actions.append(action)
        states = network.encoder(observations)[:, ::chunk].flatten(0, 1)[:, None]
        judged = network.critics.encode(observations)[:, :, ::chunk].flatten(1, 2)
        planned = selector.select(
            lambda *point: network.head(states, *point),
            lambda candidates: network.critics(judged, candidates).amin(0),
            draws[:, ::chunk, 2:].reshape(len(states), -1, 2 * chunk),
        )
    torch.testing.assert_close(torch.stack(actions, 1), planned.view(5, 24, 2), atol=1e-4, rtol=0)
