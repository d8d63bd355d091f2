"""agent=ppo against Stable-Baselines3's PPO."""

import torch

from benchmarks.peers import sb3
from benchmarks.peers.recipe import market_of
from benchmarks.speed.common import SEEDS, Finish, Setup, show_race
from foxrl.cores import usable_cores

GOALS = {"clear": 0.9, "noisy": 0.85}
# As with the peer's: the best of a few settings, on other seeds than the race's.
TUNED = ["agent.episodes_per_round=16", "agent.minibatches=8"]
# The peer runs on the CPU, as its makers advise for PPO with an MLP.
THREADS = min(4, usable_cores())


def ppo() -> None:
    """seconds to a share of the optimum on validation, with the same inputs; median of five seeds"""
    for market, share in GOALS.items():
        setup = Setup("agent=ppo", "actions=pruned", f"loader.market={market}", "agent.validate_every=1")
        goal, training = setup.goal(share), setup.training()
        ours = [setup.race(goal, f"seed={seed}") for seed in SEEDS]
        show_race(f"foxrl, {market}", ours, ours, f"to {share:.0%}, its validation counted")
        tuned = [setup.race(goal, f"seed={seed}", *TUNED) for seed in SEEDS]
        show_race("foxrl, tuned", tuned, ours)
        terms = market_of(training), training.contexts[0].training_data.steps, goal
        for threads in (THREADS, 1):
            torch.set_num_threads(threads)
            results = [sb3.race(*terms, seed, sb3.FOR_PPO) for seed in SEEDS]
            finishes = [Finish(learning, [reached]) for learning, _, reached in results]
            show_race(f"SB3, {market}", finishes, ours, f"threads={threads}, its validation free")
