"""The CPU engine against Stable-Baselines3."""

import os
import statistics
from collections import defaultdict

import torch

from benchmarks.peers import sb3
from benchmarks.peers.recipe import market_of
from benchmarks.speed.common import RACE, SEEDS, Finish, Setup, show_race, timed

# As with the peer's: the best of a dozen settings, on other seeds than the race's.
TUNED = [
    "agent.episodes_per_round=128",
    "agent.validate_every=1",
    "agent.target_every=5",
    "agent.averaging=0.01",
]


def cpu() -> None:
    """seconds to 85% of the optimum on the noisy market, on two cores; median of five seeds"""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    setup = Setup(*RACE, "engine=cpu")
    goal, (setting_up, training) = setup.goal(), timed(setup.training)
    terms = market_of(training), training.contexts[0].training_data.steps, goal
    print(f"  foxrl's set-up: {setting_up:.1f} s. Its validating is counted, and the peer's is given apart.")
    for name, overrides, settings in (("usual", [], sb3.USUAL), ("tuned", TUNED, sb3.TUNED)):
        ours, theirs = [], defaultdict(list)
        for seed in SEEDS:  # in turns, since a machine's speed drifts
            for threads in (2, 1):
                torch.set_num_threads(threads)
                theirs[threads].append(sb3.race(*terms, seed, settings))
            ours.append(setup.race(goal, f"seed={seed}", *overrides))
        show_race(f"foxrl, {name}", ours, ours)
        for threads, results in theirs.items():
            whole = statistics.median(learning + validating for learning, validating, _ in results)
            finishes = [Finish(learning, [reached]) for learning, _, reached in results]
            show_race(f"SB3, {name}", finishes, ours, f"threads={threads}; {whole:.1f} s with validating")
