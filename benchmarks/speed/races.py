"""Wall time of training on the GPU, validation included. Compiling and setting up are given apart."""

import time
from functools import partial
from typing import Any

import jax
import numpy as np
import torch

from benchmarks.peers import jax_dqn, torch_graphs
from benchmarks.peers.launch_per_step import LaunchPerStep
from benchmarks.peers.recipe import market_of, recipe_of
from benchmarks.speed.common import RACE, SEEDS, Finish, Setup, peak_megabytes, show_race, timed
from foxrl.learn.dqn.kill_criteria import flat_weights
from foxrl.learn.dqn.learner import Learner
from foxrl.learn.dqn.replay import Replay
from foxrl.learn.engines.base import Experience
from foxrl.run.training import Training

MEMBERS = 64


def _intervals(training: Training) -> list[tuple[Any, ...]]:
    """Each one's rounds, exploration and learning rate."""
    schedule = training.agent.schedule[0]
    return [
        tuple(schedule[name][rounds] for name in ("round", "exploration", "lr"))
        for rounds in training.agent.intervals
    ]


class JaxRace:
    """From the first weights of foxrl's members. Under vmap, all go on until the last reaches the goal."""

    def __init__(self, training: Training, is_vmapped: bool) -> None:
        recipe, self._market = recipe_of(training), jax.device_put(market_of(training))
        self._intervals = jax.device_put(_intervals(training))
        weights = [jax_dqn.weights_of(ctx.network) for ctx in training.contexts]
        recipe = recipe._replace(masked_product=not is_vmapped)  # each is the faster form there
        start, interval = partial(jax_dqn.start, recipe), partial(jax_dqn.interval, recipe)
        if is_vmapped:
            stacked = jax.tree.map(lambda *leaves: jax.numpy.stack(leaves), *weights)
            self.starts = [partial(jax.vmap(start), stacked, np.arange(len(weights)))]
            interval = jax.vmap(interval, (None, 0, None))
        else:
            self.starts = [partial(start, initial, seed) for seed, initial in enumerate(weights)]
        self._interval = jax.jit(interval, donate_argnums=1)
        self.compile_seconds = timed(partial(self.run, self.starts[0], -np.inf))[0]

    def run(self, start: Any, goal: float) -> Finish:
        state, reached = jax.block_until_ready(start()), np.False_
        began = time.perf_counter()
        for schedule in self._intervals:
            state, means = self._interval(self._market, state, schedule)
            reached = reached | (np.atleast_1d(means) >= goal)
            if reached.all():
                break
        return Finish(time.perf_counter() - began, reached.tolist())


def policy() -> None:
    """seconds to 85% of the optimum on the noisy market's validation episodes; median of five seeds"""
    setup = Setup(*RACE)
    goal = setup.goal()
    first = timed(partial(setup.training, "agent.rounds=1"))[0]
    peak_megabytes()
    again = timed(setup.training)[0]
    ours = [setup.race(goal, f"seed={seed}") for seed in SEEDS]
    show_race("foxrl", ours, ours, f"set-up {first:.1f} s, then {again:.1f} s; {peak_megabytes()}")

    training = setup.training(f"seeds={len(SEEDS)}")
    in_jax = JaxRace(training, is_vmapped=False)
    show_race(
        "JAX",
        [in_jax.run(start, goal) for start in in_jax.starts],
        ours,
        f"compiling {in_jax.compile_seconds:.0f} s",
    )

    networks = [ctx.network.cuda() for ctx in training.contexts]
    capturing, trainer = timed(
        partial(torch_graphs.Trainer, recipe_of(training), market_of(training), networks[0])
    )

    finishes = []
    for seed, network in enumerate(networks):
        trainer.restart(network, seed)
        finishes.append(Finish(*timed(partial(_race_in_torch, trainer, training, goal))))
    show_race("torch graphs", finishes, ours, f"capturing {capturing:.1f} s")


def plugin() -> None:
    """seconds for 20 rounds with their validations, where the network runs in torch as a plugin's does"""
    setup = Setup(*RACE, "engine=step")
    ours = [setup.fit(setup.training())[0][0]["train_seconds"] for _ in range(4)][1:]
    training = setup.training()
    peer = partial(
        torch_graphs.Trainer, recipe_of(training), market_of(training), training.contexts[0].network.cuda()
    )
    theirs = []
    for _ in ours:
        capturing, trainer = timed(peer)
        theirs.append((capturing, timed(partial(_race_in_torch, trainer, training, np.inf))[0]))
    our_seconds, (capturing, seconds) = np.median(ours), np.median(theirs, 0)
    print(f"  foxrl {our_seconds:.2f} s, with its captures")
    print(f"  torch graphs {seconds:.2f} s ({seconds / our_seconds:.2f}x), and {capturing:.2f} s to capture")


def _race_in_torch(trainer: torch_graphs.Trainer, training: Training, goal: float) -> list[bool]:
    for interval in _intervals(training):
        for hyperparams in zip(*(column.tolist() for column in interval), strict=True):
            trainer.train_round(*hyperparams)
        if trainer.validate() >= goal:
            return [True]
    return [False]


def population() -> None:
    """seconds until the last of 64 seeds has 85% of the optimum"""
    setup = Setup(*RACE, f"seeds={MEMBERS}")
    goal = setup.goal()
    setting_up, training = timed(setup.training)
    in_jax = JaxRace(training, is_vmapped=True)
    del training
    peak_megabytes()
    ours = [setup.race(goal)]
    show_race("foxrl", ours, ours, f"set-up {setting_up:.1f} s; {peak_megabytes()}")
    show_race(
        "JAX under vmap",
        [in_jax.run(in_jax.starts[0], goal)],
        ours,
        f"compiling {in_jax.compile_seconds:.0f} s",
    )

    whole = max(summary["train_seconds"] for summary in setup.fit(setup.training())[0])
    alone = setup.fit(setup.training("seeds=1"))[0][0]["train_seconds"]
    of_jax = in_jax.run(in_jax.starts[0], np.inf).seconds
    print(f"  all 20 rounds: foxrl {whole:.2f} s, JAX {of_jax:.2f} s ({of_jax / whole:.1f}x)")
    print(f"  all 20 rounds of one seed: foxrl {alone:.2f} s")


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
