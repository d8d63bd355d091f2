from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from foxrl.envs.external import ExternalEnv, ExternalRule

_START = (0.0, 0.0, 1.0, 1.0)  # the position, and the goal
_STRIDE, _ARRIVED, _MOST_STEPS = 0.15, 0.05, 50


class Goal:
    """Walk to a point in the plane. Each step costs the distance that is left."""

    benchmark = "expert"
    unit = "reward an episode"
    usual_demonstrators = ("expert",)
    provides = frozenset({"its own environment"})
    needs = frozenset({"a flow map"})

    def open(self, horizon: int, continuous: bool) -> ExternalEnv:
        return ExternalEnv("the goal task", _Walking, horizon, continuous)

    def baselines(self) -> dict[str, ExternalRule]:
        return {
            "still": lambda observations, draws: np.zeros_like(draws),
            "expert": _unit_strides,
            "optimum": lambda observations, draws: (_way(observations) / _STRIDE).clip(-1, 1),
        }


def _way(observations: NDArray[Any]) -> NDArray[Any]:
    return observations[..., 2:] - observations[..., :2]


def _unit_strides(observations: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
    """It oversteps the goal for ever."""
    way = _way(observations)
    return way / np.linalg.norm(way, axis=1, keepdims=True).clip(_ARRIVED)


class _Walking(gymnasium.Env[Any, Any]):
    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (len(_START),), np.float64)
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float64)
        self.spec = EnvSpec("Goal", max_episode_steps=_MOST_STEPS)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._state = np.array(_START)
        return self._state.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._state[:2] += _STRIDE * action
        distance = float(np.hypot(*_way(self._state)))
        return self._state.copy(), -distance, distance < _ARRIVED, False, {}
