"""The CPU engine against Stable-Baselines3."""

import os

import torch

from benchmarks.peers import sb3
from benchmarks.peers.recipe import market_of
from benchmarks.speed.common import RACE, SEEDS, Finish, Setup, show_race, timed


def cpu() -> None:
    """seconds to 85% of the optimum on the noisy market, on two cores; median of five seeds"""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    setup = Setup(*RACE, "engine=cpu")
    goal, (setting_up, training) = setup.goal(), timed(setup.training)
    ours = [setup.race(goal, f"seed={seed}") for seed in SEEDS]
    show_race("foxrl", ours, ours, f"set-up {setting_up:.1f} s")
    for threads in (1, 2):
        torch.set_num_threads(threads)
        results = [
            sb3.race(market_of(training), training.benches[0].course.steps, goal, seed) for seed in SEEDS
        ]
        show_race(
            "Stable-Baselines3",
            [Finish(seconds, [reached]) for seconds, reached in results],
            ours,
            f"{threads} of torch's threads",
        )
