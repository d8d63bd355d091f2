"""Nothing is timed before both sides are known to do the same work."""

from copy import deepcopy
from functools import partial

import jax
import numpy as np
import torch

from benchmarks.peers import jax_dqn, torch_graphs
from benchmarks.peers.recipe import market_of, recipe_of
from benchmarks.speed.common import RACE, Setup
from foxrl.learn.dqn.learner import Learner
from foxrl.learn.dqn.replay import Replay
from foxrl.learn.experience import Experience
from foxrl.sim.config import Steering
from foxrl.sim.simulator import Episodes

_TF32 = 0.02  # relative error of a gradient


def check() -> None:
    """fills against the CPU's simulator, gradients against float64, and the peers against foxrl"""
    settings = [
        "head.init_gain=1",
        "head.init_spread=null",
        "agent.updates_per_round=1",
        "agent.grad_clip=1e9",
    ]
    training = Setup(*RACE, *settings).training()
    agent, environment, network = training.agent, training.engine.environment, training.benches[0].network
    recipe, market, regime, today = recipe_of(training), market_of(training), agent.regime, agent.agenda[0, 0]
    agent.runner.run(agent.agenda[:, :1])
    batch = agent.runner.batch
    played = Experience(
        *(part[: regime.episodes].cpu() for part in (batch.observations, batch.actions, batch.rewards))
    )

    def rewards_on_cpu(starts: np.ndarray, actions: np.ndarray) -> np.ndarray:
        episodes = Episodes(environment, next(environment.tapes.windows(starts)), Steering())
        for column in actions.T:
            episodes.send(np.array(environment.orders)[column])
        return episodes.rewards

    starts = (
        batch.accounts.cpu()
        .numpy()
        .view(environment.tapes.accounts_on_whole(market.starts[:1]).dtype)["start"]
    )
    np.testing.assert_array_equal(played.rewards, rewards_on_cpu(starts, played.actions.numpy()))

    replay = Replay(regime.episodes, recipe.horizon, recipe.inputs, 1, torch.device("cpu"))
    scaled = played._replace(rewards=played.rewards / recipe.reward_scale)
    replay.add(
        scaled, np.full(regime.episodes, recipe.horizon), np.zeros(regime.episodes, bool), recipe.gamma
    )
    (drawn,) = replay.draw(today["replay_key"], 1, regime.stretches, regime.length)
    stretches = replay.stretches(*drawn, regime.length, recipe.context)
    exact = Learner(deepcopy(network).double(), "sgd", double_q=False)
    exact.loss(stretches._make(part.double() if part.is_floating_point() else part for part in stretches))[
        0
    ].backward()

    weights = jax_dqn.weights_of(network)
    ours = agent.runner.unpack(10 * agent.runner.weights.first_moment[0], network).state_dict()
    theirs = jax.jit(jax.grad(partial(jax_dqn.loss, recipe)))(
        weights, weights, [part.numpy() for part in scaled], *drawn.numpy()
    )
    for name, gradients in (("foxrl", ours), ("JAX", theirs)):
        errors = [
            np.linalg.norm(np.asarray(gradients[key]) - own.grad.numpy()) / own.grad.norm().item()
            for key, own in exact.online.named_parameters()
        ]
        print(f"  {name}: the worst tensor's gradient is off by {np.max(errors):.1e}")
        assert np.max(errors) < _TF32

    greedy = training.engine.play(network, starts, Steering(), record=True)[1].actions.cpu().numpy()
    _, jax_actions, jax_rewards = jax.jit(partial(jax_dqn.rollout, recipe))(market, weights, starts)
    player = torch_graphs.Player(
        recipe, market, deepcopy(network).to(training.engine.device), len(starts), explores=False
    )
    player.play(torch.as_tensor(starts.copy()))
    peers = {"JAX": (jax_actions.T, jax_rewards.T), "torch": (player.actions.cpu(), player.rewards.cpu())}
    for name, (actions, rewards) in peers.items():
        np.testing.assert_array_equal(rewards, rewards_on_cpu(starts, np.asarray(actions)))
        agreement = (np.asarray(actions) == greedy).mean()
        print(f"  {name}: its rewards are exact, and {agreement:.2%} of its greedy actions are foxrl's")
        assert agreement > 0.95
