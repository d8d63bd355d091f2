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
from foxrl.learn.engines.base import Experience
from foxrl.sim.config import RolloutParams
from foxrl.sim.simulator import VectorSimulator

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
    agent, sim_config, network = training.agent, training.engine.sim_config, training.contexts[0].network
    recipe, market, dqn_config, hyperparams = (
        recipe_of(training),
        market_of(training),
        agent.dqn_config,
        agent.schedule[0, 0],
    )
    agent.runner.run(agent.schedule[:, :1])
    batch = agent.runner.batch
    played = Experience(
        *(part[: dqn_config.episodes].cpu() for part in (batch.observations, batch.actions, batch.rewards))
    )

    def rewards_on_cpu(starts: np.ndarray, actions: np.ndarray) -> np.ndarray:
        simulator = VectorSimulator(sim_config, next(sim_config.data_loader.windows(starts)), RolloutParams())
        for column in actions.T:
            simulator.send(sim_config.commands[column])
        return simulator.outcome().rewards

    starts = (
        batch.accounts.cpu()
        .numpy()
        .view(sim_config.data_loader.accounts_on_whole(market.starts[:1]).dtype)["start"]
    )
    np.testing.assert_array_equal(played.rewards, rewards_on_cpu(starts, played.actions.numpy()))

    replay = Replay(dqn_config.episodes, recipe.horizon, recipe.inputs, 1, torch.device("cpu"))
    scaled = played._replace(rewards=played.rewards / recipe.reward_scale)
    replay.add(
        scaled,
        np.full(dqn_config.episodes, recipe.horizon),
        np.zeros(dqn_config.episodes, bool),
        recipe.gamma,
    )
    (drawn,) = replay.draw(hyperparams["replay_key"], 1, dqn_config.sequences, dqn_config.length)
    sequences = replay.sequences(*drawn, dqn_config.length, recipe.context)
    exact = Learner(deepcopy(network).double(), "sgd", double_q=False)
    exact.loss(sequences._make(part.double() if part.is_floating_point() else part for part in sequences))[
        0
    ].backward()

    weights = jax_dqn.weights_of(network)
    ours = agent.runner.unpack(10 * agent.runner.weights.first_moment[0], network).state_dict()
    theirs = jax.jit(jax.grad(partial(jax_dqn.loss, recipe)))(
        weights, weights, [part.numpy() for part in scaled], *drawn.numpy()
    )
    for name, gradients in (("foxrl", ours), ("JAX", theirs)):
        errors = [
            np.linalg.norm(np.asarray(gradients[key]) - weight.grad.numpy()) / weight.grad.norm().item()
            for key, weight in exact.online.named_parameters()
        ]
        print(f"  {name}: the worst tensor's gradient is off by {np.max(errors):.1e}")
        assert np.max(errors) < _TF32

    greedy = training.engine.play(network, starts, RolloutParams(), record=True)[1].actions.cpu().numpy()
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
