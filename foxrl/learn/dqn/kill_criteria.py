"""Four checks that training is alive. They say nothing of whether the policy is good."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import entr
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from foxrl.learn.compiled import CompiledNetwork, can_compile
from foxrl.learn.dqn.schedule import RoundMetrics
from foxrl.learn.network import Network
from foxrl.learn.smoothing import WienerEma
from foxrl.learn.state import plain

EPISODES_FOR_SPREAD = 16


def flat_weights(network: Network) -> Tensor:
    return parameters_to_vector(network.parameters()).detach()


@torch.no_grad()
def value_spread(network: Network, observations: Tensor, played: Tensor) -> float:
    if can_compile(network):
        return float(np.ptp(CompiledNetwork(network).means(observations.numpy()), 0)[played.numpy()].mean())
    values = network.means(network(observations))[played]
    return float((values.amax(-1) - values.amin(-1)).mean())


class KillCriteria:
    def __init__(
        self, network: Network, actions: int, episodes_a_round: int, random_returns: NDArray[Any]
    ) -> None:
        self.floors = {"q_spread": 0.05, "entropy": 0.5 * math.log(actions), "rvr": 0.0, "early_mvmt": 0.01}
        self.smoothed = {name: WienerEma() for name in self.floors}
        self.log: list[dict[str, float]] = []
        self.unchecked: list[RoundMetrics] = []
        self._initial_norm = float(flat_weights(network).norm())
        self._random_mean, self._random_deviation = random_returns.mean(), random_returns.std()
        self._episodes_a_round = episodes_a_round

    def check(self) -> dict[str, float]:
        """Takes in the unchecked rounds, the last of which measured, and returns the smoothed values."""
        history, self.unchecked = self.unchecked, []
        episodes = len(history) * self._episodes_a_round + (self.log[-1]["episode"] if self.log else 0)
        counts = np.sum([round_metrics.action_counts for round_metrics in history], 0)
        mean = sum(round_metrics.mean for round_metrics in history) / len(history)
        measured = {
            "q_spread": history[-1].value_spread,
            "entropy": float(entr(counts / counts.sum()).sum()),
            "rvr": float((mean - self._random_mean) / max(self._random_deviation, 1e-9)),
            "early_mvmt": history[-1].distance / max(self._initial_norm, 1e-12),
        }
        return self._record({"episode": episodes} | measured)

    def state(self) -> dict[str, Any]:
        unchecked = [
            round_metrics._replace(action_counts=round_metrics.action_counts.tolist())._asdict()
            for round_metrics in self.unchecked
        ]
        return {"log": plain(self.log), "unchecked": plain(unchecked)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.unchecked = [
            RoundMetrics(**saved | {"action_counts": np.array(saved["action_counts"])})
            for saved in state["unchecked"]
        ]
        for check in state["log"]:
            self._record(check)

    def _record(self, check: dict[str, float]) -> dict[str, float]:
        self.log.append(check)
        return {name: smoother.update(check[name]) for name, smoother in self.smoothed.items()}

    def passes(self) -> dict[str, bool]:
        means = {name: smoother.mean for name, smoother in self.smoothed.items()}
        return {name: mean is not None and mean >= self.floors[name] for name, mean in means.items()}

    def summary(self) -> dict[str, Any]:
        passes = self.passes()
        return {
            "q_init_norm": self._initial_norm,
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
            "kc_floors": self.floors,
        }
