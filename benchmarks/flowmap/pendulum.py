"""Pendulum-v1 from mediocre demonstrations, beside Stable-Baselines3's SAC from nothing.

    python -m benchmarks.flowmap.pendulum [--seeds 3] [--jobs 2] [overrides]

Both play the same test episodes. SAC is tested twice: after as many steps as the flow map played online,
and after as many as that and the demonstrations together.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import SAC

from benchmarks.runs import verdict_of

ENVIRONMENT, DEMONSTRATIONS, TEST_SEEDS = "Pendulum-v1", 50, range(2_000_000, 2_000_100)
COLUMNS = ("observations", "actions", "rewards", "next_observations", "terminated", "truncated")


def mediocre(observation: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """It pumps weakly towards the energy of standing upright, and catches the pole with a shaky hand."""
    cosine, sine, speed = observation
    if cosine > 0.9:
        torque = -4 * sine - speed
    else:
        torque = 0.7 * np.sign(speed * (15 * (1 - cosine) - speed**2 / 2))
    return np.clip([torque + random.normal(0, 0.8)], -2, 2)


def record(path: Path, seed: int) -> None:
    environment, random, rows = gymnasium.make(ENVIRONMENT), np.random.default_rng(seed), []
    for episode in range(DEMONSTRATIONS):
        observation, is_over = environment.reset(seed=DEMONSTRATIONS * seed + episode)[0], False
        while not is_over:
            action = mediocre(observation, random)
            following, reward, terminated, truncated, _ = environment.step(action)
            rows.append((observation, action, reward, following, terminated, truncated))
            observation, is_over = following, terminated or truncated
    np.savez(path, **dict(zip(COLUMNS, zip(*rows, strict=True), strict=True)))


def tested(model: SAC) -> float:
    environments = gymnasium.make_vec(ENVIRONMENT, len(TEST_SEEDS))
    (observations, _), total, is_over = environments.reset(seed=list(TEST_SEEDS)), 0.0, False
    while not is_over:
        observations, rewards, _, cut, _ = environments.step(
            model.predict(observations, deterministic=True)[0]
        )
        total, is_over = total + rewards.mean(), cut.all()
    return total


def compare(overrides: list[str], seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        record(dataset := Path(folder, "demonstrations.npz"), seed)
        task = ["task=gym", f"task.env={ENVIRONMENT}", f"test_episodes={len(TEST_SEEDS)}"]
        verdict = verdict_of([*task, "agent=flowmap", f"agent.dataset={dataset}", f"seed={seed}", *overrides])
    online, offline = verdict["steps"], verdict["flowmap"]["demonstration_steps"]
    row = {"demonstrations": verdict["flowmap"]["demonstration_mean"]}
    row |= {name: verdict["test"][name]["mean"] for name in ("cloned", "one_step", "best_of_n", "qgbs")}
    row["flow map's seconds"] = verdict["train_seconds"]

    torch.set_num_threads(1)
    # The rate is that of the RL Baselines3 Zoo for this environment.
    model, began = (
        SAC("MlpPolicy", ENVIRONMENT, learning_rate=1e-3, seed=seed, device="cpu"),
        time.perf_counter(),
    )
    for steps in (online, offline):
        model.learn(steps, reset_num_timesteps=False)
        row[f"SAC at {model.num_timesteps:,} steps"] = tested(model)
    return row | {"SAC's seconds": time.perf_counter() - began}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_intermixed_args()
    with ProcessPoolExecutor(given.jobs) as pool:
        rows = list(pool.map(partial(compare, given.overrides), range(given.seeds)))
    for name in rows[0]:
        print(f"{name:<24}" + "".join(f"{row[name]:9.1f}" for row in rows))
