from collections import deque
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat

from foxrl.config.validate import Share
from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.learn.smoothing import WienerEma

_HALVINGS = 8


class ThresholdKelly:
    """Raises the gate while the agent trades too often, and shrinks orders while its Sharpe ratio is low."""

    acts_on = frozenset({"an alpha", "orders of several lots"})
    per_member = frozenset({"trade_rate_target", "sharpe_target", "threshold_gain", "attenuation_gain"})

    def __init__(
        self,
        trade_rate_target: Share,
        method: Literal["search", "integral"],
        sharpe_target: float,
        threshold_gain: NonNegativeFloat,
        attenuation_gain: NonNegativeFloat,
        smoother_rate: Share,
        smoother_floor: Share,
        sharpe_episodes: Annotated[int, Field(ge=2)],
    ) -> None:
        self.trade_rate_target, self.sharpe_target = trade_rate_target, sharpe_target
        self.threshold_gain, self.attenuation_gain = threshold_gain, attenuation_gain
        self.method, self._has_settled = method, False
        self.threshold, self.attenuation = 0.5, 1.0
        self._smoothing = (smoother_rate, smoother_floor)
        self._trade_rate = WienerEma(*self._smoothing)
        self._most_returns = sharpe_episodes
        self._returns: deque[float] = deque(maxlen=sharpe_episodes)

    def update(self, trade_rate: float, returns: Sequence[float]) -> None:
        if not self._has_settled:
            excess_rate = self._trade_rate.update(trade_rate) - self.trade_rate_target
            self.threshold = float(np.clip(self.threshold + self.threshold_gain * excess_rate, 0.5, 1))
        self._returns.extend(returns)
        deviation = np.std(self._returns, ddof=1) if len(self._returns) > 1 else 0
        if deviation > 0:
            excess_sharpe = np.mean(self._returns) / deviation - self.sharpe_target
            self.attenuation = float(
                np.clip(self.attenuation + self.attenuation_gain * excess_sharpe, 0.1, 1)
            )

    def settle(self, trade_rate_at: Callable[[float], float], confidence: NDArray[Any]) -> None:
        """Bisects over the confidence's quantiles, since no one gain suits both weak and strong alphas."""
        if self.method != "search":
            return
        if not self._has_settled:  # the rates so far were those of exploration
            self._trade_rate, self._has_settled = WienerEma(*self._smoothing), True
        self.threshold, rate = 0.5, trade_rate_at(0.5)
        if rate > self.trade_rate_target:
            self.threshold, rate, low, high = 1.0, trade_rate_at(1.0), 0.0, 1.0
            for _ in range(_HALVINGS):
                level = (low + high) / 2
                threshold = float(np.quantile(confidence, level))
                if (tried := trade_rate_at(threshold)) > self.trade_rate_target:
                    low = level
                else:
                    self.threshold, rate, high = threshold, tried, level
        self._trade_rate.update(rate)

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "controller/threshold_kelly.cuh", f"ThresholdKelly<{self._most_returns}>")

    def state(self) -> list[float]:
        """The members of the header's struct."""
        settings = self.trade_rate_target, self.sharpe_target, self.threshold_gain, self.attenuation_gain
        ring = [len(self._returns), *self._returns, *[0] * (self._most_returns - len(self._returns))]
        return [
            self.threshold,
            self.attenuation,
            self._has_settled,
            *settings,
            *self._trade_rate.state(),
            *ring,
        ]

    def restore(self, state: Sequence[float]) -> None:
        self.threshold, self.attenuation, self._has_settled = state[0], state[1], bool(state[2])
        *_, mean, last, spread, jitter, seen = state[: -self._most_returns]
        self._trade_rate.restore(mean, last, spread, jitter)
        self._returns = deque(state[-self._most_returns :][: int(seen)], self._most_returns)
        self._returns.rotate(-int(seen))

    def summary(self) -> dict[str, Any]:
        return {
            "trade_rate_target": self.trade_rate_target,
            "final_stacker_threshold": self.threshold,
            "final_trade_rate_observed_ema": self._trade_rate.mean,
            "final_stacker_kelly_attenuation": self.attenuation,
        }
