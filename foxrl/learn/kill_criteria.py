"""Four checks that training is alive. They say nothing of whether the policy is good."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import entropy
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from foxrl.learn.network import Network
from foxrl.learn.replay import Experience
from foxrl.learn.smoothing import WienerEma

_EPISODES_FOR_SPREAD = 16


class KillCriteria:
    def __init__(self, network: Network, actions: int, random_returns: NDArray[Any]) -> None:
        self.floors = {"q_spread": 0.05, "entropy": 0.5 * math.log(actions), "rvr": 0.0, "early_mvmt": 0.01}
        self.smoothed = {name: WienerEma() for name in self.floors}
        self.log: list[dict[str, float]] = []
        self.initial_weights = _weights(network)
        self._random_mean, self._random_deviation = random_returns.mean(), random_returns.std()
        self._action_counts = np.zeros(actions, np.int64)
        self._returns: list[float] = []
        self._observations = self._played = torch.empty(0)
        self._episodes = 0

    @property
    def unchecked_episodes(self) -> int:
        return len(self._returns)

    def watch(self, experience: Experience, returns: NDArray[Any], lengths: NDArray[Any]) -> None:
        actions = experience.actions
        played = torch.tensor(np.arange(actions.shape[1]) < lengths[:, None], device=actions.device)
        counts = actions[played].long().bincount(minlength=len(self._action_counts))
        self._action_counts += counts.cpu().numpy()
        self._returns += returns.tolist()
        self._observations = experience.observations[:_EPISODES_FOR_SPREAD].clone()
        self._played = played[:_EPISODES_FOR_SPREAD]
        self._episodes += len(returns)

    @torch.no_grad()
    def check(self, network: Network) -> dict[str, float]:
        """Measures the episodes since the last check, and returns the smoothed values."""
        values = network.head.values(network(self._observations))[self._played]
        movement = (_weights(network) - self.initial_weights).norm() / self.initial_weights.norm().clamp(
            1e-12
        )
        measured = {
            "q_spread": (values.amax(-1) - values.amin(-1)).mean(),
            "entropy": entropy(self._action_counts),
            "rvr": (np.mean(self._returns) - self._random_mean) / max(self._random_deviation, 1e-9),
            "early_mvmt": movement,
        }
        self.log.append(
            {"episode": self._episodes} | {name: float(value) for name, value in measured.items()}
        )
        self._action_counts[:] = 0
        self._returns.clear()
        return {name: self.smoothed[name].update(float(value)) for name, value in measured.items()}

    def passes(self) -> dict[str, bool]:
        means = {name: smoother.mean for name, smoother in self.smoothed.items()}
        return {name: mean is not None and mean >= self.floors[name] for name, mean in means.items()}

    def summary(self) -> dict[str, Any]:
        passes = self.passes()
        return {
            "q_init_norm": float(self.initial_weights.norm()),
            "q_spread_ema": self.smoothed["q_spread"].mean,
            "action_entropy_ema": self.smoothed["entropy"].mean,
            "return_vs_random_ema": self.smoothed["rvr"].mean,
            "early_q_movement_ema": self.smoothed["early_mvmt"].mean,
            "pass_q_spread": passes["q_spread"],
            "pass_entropy": passes["entropy"],
            "pass_rvr": passes["rvr"],
            "pass_early": passes["early_mvmt"],
            "all_pass": all(passes.values()),
            "kc_log": self.log,
        }


def _weights(network: Network) -> Tensor:
    return parameters_to_vector(network.parameters()).detach().cpu()
