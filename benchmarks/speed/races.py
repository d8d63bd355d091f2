"""Wall time of training on the GPU, validation included. Compiling and setting up are given apart."""

from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.peers.launch_per_step import LaunchPerStep
from benchmarks.peers.recipe import market_of
from benchmarks.speed.common import Setup, timed
from foxrl.learn.dqn.kill_criteria import flat_weights
from foxrl.learn.dqn.learner import Learner
from foxrl.learn.dqn.replay import Replay
from foxrl.learn.engines.base import Experience
from foxrl.run.training import Training


def smoke() -> None:
    """seconds for experiment=smoke: 600,000 steps and 1,000 updates"""
    setup = Setup("experiment=smoke")
    training = setup.training()
    peer = LaunchPerStep(market_of(training))
    first_weights = flat_weights(training.contexts[0].network).numpy()
    _check_update(training, first_weights, *peer.train(first_weights, 1))
    theirs = timed(partial(peer.train, first_weights, training.agent.rounds))[0]
    print(f"  a launch for each step, with market orders only: {theirs:.2f} s")
    for name, case in (
        ("as it is", setup),
        ("with market orders only", Setup("experiment=smoke", market_only=True)),
    ):
        ours = np.median([case.fit(case.training())[0][0]["train_seconds"] for _ in range(3)])
        print(f"  foxrl {name}, and ten validations: {ours:.3f} s ({theirs / ours:.1f}x)", flush=True)


def _check_update(training: Training, before: Any, after: Any, episode: Any) -> None:
    """The peer's update is that of foxrl's learner."""
    agent, network, horizon = training.agent, training.contexts[0].network, len(episode["actions"])
    rewards = torch.zeros(1, horizon)
    rewards[0, -1] = float(episode["result"]) / agent.reward_scale
    replay = Replay(1, horizon, network.inputs, 1, torch.device("cpu"))
    seen = (torch.tensor(episode[name])[None] for name in ("observations", "actions"))
    replay.add(Experience(*seen, rewards), np.array([horizon]), np.array([False]), agent.gamma)
    learner = Learner(network, "sgd", double_q=False)
    learner.set_hyperparams(agent.schedule[0].view(np.recarray)[0])
    learner.update(replay.sequences(*replay.draw(0, 1, 1, horizon)[0], horizon, 1))
    expected = flat_weights(network).numpy()
    assert np.linalg.norm(after - expected) < 0.02 * np.linalg.norm(expected - before)
