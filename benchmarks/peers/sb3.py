"""Stable-Baselines3's DQN and PPO, in a vectorised NumPy market that costs them little."""

import time
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

from benchmarks.peers.recipe import COST_TICKS, Market

FRAMES, ENVIRONMENTS = 16, 64  # the DQN stacks frames, since its market has no moving averages
STEPS_BETWEEN_VALIDATIONS, MOST_STEPS = 19_200, 960_000
USUAL: dict[str, Any] = {
    "learning_rate": 1e-3,
    "buffer_size": MOST_STEPS,
    "learning_starts": 2000,
    "batch_size": 256,
    "gamma": 0.95,
    "train_freq": 1,  # so an update for every 64 steps
    "target_update_interval": 2000,
    "exploration_fraction": 0.05,
    "exploration_final_eps": 0.1,
    "policy_kwargs": {"net_arch": [64, 64]},
}
# The fastest of ten settings, on other seeds than the race's.
TUNED = USUAL | {"train_freq": 4, "batch_size": 1024, "learning_rate": 2e-3}
# The same for PPO, on the noisy market.
FOR_PPO: dict[str, Any] = {
    **{"n_steps": 50, "batch_size": 800, "n_epochs": 3, "learning_rate": 3e-3},
    **{"gamma": 0.97, "gae_lambda": 0.9, "ent_coef": 0.1},
}


class MarketVecEnv(VecEnv):
    """All begin and end together. It shows the inputs that vary, the position and the time."""

    render_mode = None

    def __init__(self, market: Market, horizon: int, starts: Any, count: int, seed: int) -> None:
        self._market, self._horizon, self._starts, self._random = (
            market,
            horizon,
            starts,
            np.random.default_rng(seed),
        )
        self._features = market.features[:, market.features.any(0)]
        shown = gymnasium.spaces.Box(-np.inf, np.inf, (self._features.shape[1] + 2,))
        super().__init__(count, shown, gymnasium.spaces.Discrete(market.after.shape[1]))

    def reset(self) -> Any:
        self._rows = self._random.choice(self._starts, self.num_envs, replace=False)
        self._position, self._step = np.zeros(self.num_envs, int), 0
        return self._observe()

    def step_async(self, actions: Any) -> None:
        self._held = self._market.after[self._position + 1, actions]

    def step_wait(self) -> Any:
        self._step += 1
        held, ends = self._held, self._step == self._horizon
        rewards = held * self._market.moves[self._rows] - COST_TICKS * (
            abs(held - self._position) + ends * abs(held)
        )
        self._position, self._rows = held, self._rows + 1
        seen = self._observe()
        infos = [{"terminal_observation": observation} if ends else {} for observation in seen]
        return self.reset() if ends else seen, rewards.astype(np.float32), np.full(self.num_envs, ends), infos

    def _observe(self) -> Any:
        time_gone = np.full(self.num_envs, self._step / self._horizon)
        return np.column_stack([self._features[self._rows], self._position, time_gone]).astype(np.float32)

    def get_attr(self, name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, name)] * self.num_envs

    def env_is_wrapped(self, *_: Any) -> list[bool]:
        return [False] * self.num_envs

    close = set_attr = env_method = lambda *_: None


def race(
    market: Market, horizon: int, goal: float, seed: int, settings: dict[str, Any]
) -> tuple[float, float, bool]:
    """Seconds of learning, and of validating, until the goal is reached; and whether it was."""
    starts, algorithm = market.validation_starts, PPO if "n_epochs" in settings else DQN
    validation: VecEnv = MarketVecEnv(market, horizon, starts, len(starts), seed)
    episodes: VecEnv = MarketVecEnv(market, horizon, market.starts, ENVIRONMENTS, seed)
    if algorithm is DQN:
        validation, episodes = VecFrameStack(validation, FRAMES), VecFrameStack(episodes, FRAMES)
    model = algorithm("MlpPolicy", episodes, seed=seed, **{"device": "cpu"} | settings)
    validating, reached = 0.0, False

    def goes_on(*_: Any) -> bool:
        nonlocal validating, reached
        if model.num_timesteps % STEPS_BETWEEN_VALIDATIONS == 0:
            paused, seen, total = time.perf_counter(), validation.reset(), 0.0
            for _ in range(horizon):
                seen, rewards, *_ = validation.step(model.predict(seen, deterministic=True)[0])
                total += rewards.mean()
            validating, reached = validating + time.perf_counter() - paused, total >= goal
        return not reached

    began = time.perf_counter()
    model.learn(MOST_STEPS, goes_on)
    return time.perf_counter() - began - validating, validating, bool(reached)
