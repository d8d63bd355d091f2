from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray
from pydantic import Field

from foxrl.envs.external import ExternalEnv, ExternalRule

_REACH = 4.0  # times the even pace, at either end of the box


@dataclass(frozen=True)
class Liquidation:
    """Almgren and Chriss (2000): sell one unit. A step costs sold² + risk x left²."""

    steps: Annotated[int, Field(ge=2, le=1000)]
    risk: Annotated[float, Field(ge=1e-6, le=100)]

    benchmark = "twap"
    unit = "reward (minus the cost)"
    usual_demonstrators = ("twap",)
    provides = frozenset({"its own environment"})
    needs = frozenset({"a flow map"})

    def open(self, horizon: int, continuous: bool) -> ExternalEnv:
        return ExternalEnv("a liquidation", partial(_Selling, self.steps, self.risk), horizon, continuous)

    def baselines(self) -> dict[str, ExternalRule]:
        return {"twap": lambda observations, draws: np.zeros_like(draws), "optimum": self._optimum}

    def _optimum(self, observations: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
        """It keeps sinh(kappa (n - 1)) / sinh(kappa n) of what is left, with n steps to go."""
        to_go, kappa = np.rint(self.steps * (1 - observations[:, :1])).clip(1), np.arccosh(1 + self.risk / 2)
        kept = np.exp(-kappa) * np.expm1(-2 * kappa * (to_go - 1)) / np.expm1(-2 * kappa * to_go)
        return (np.log((1 - kept) * to_go) / np.log(_REACH)).clip(-1, 1)


class _Selling(gymnasium.Env[Any, Any]):
    """The state is the share of the time that has passed, and what is left."""

    def __init__(self, steps: int, risk: float) -> None:
        self._steps, self._risk = steps, risk
        self.observation_space = gymnasium.spaces.Box(0, 1, (2,), np.float64)
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float64)
        self.spec = EnvSpec("Liquidation", max_episode_steps=steps)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._step, self._left = 0, 1.0
        return np.array([0.0, 1.0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        to_go = self._steps - self._step
        sold = self._left * (1 if to_go == 1 else min(1, _REACH ** float(action[0]) / to_go))
        self._step, self._left = self._step + 1, self._left - sold
        cost = sold**2 + self._risk * self._left**2
        return np.array([self._step / self._steps, self._left]), -cost, to_go == 1, False, {}
