from collections import deque
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat

from foxrl.learn.smoothing import WienerEma
from foxrl.settings import Share


class ThresholdKelly:
    """Raises the gate while the agent trades too often, and shrinks orders while its Sharpe ratio is low."""

    acts_on = frozenset({"an alpha", "orders of several lots"})

    def __init__(
        self,
        trade_rate_target: Share,
        sharpe_target: float,
        threshold_gain: NonNegativeFloat,
        attenuation_gain: NonNegativeFloat,
        smoother_rate: Share,
        smoother_floor: Share,
        sharpe_episodes: Annotated[int, Field(ge=2)],
    ) -> None:
        self.trade_rate_target, self.sharpe_target = trade_rate_target, sharpe_target
        self.threshold_gain, self.attenuation_gain = threshold_gain, attenuation_gain
        self.threshold, self.attenuation = 0.5, 1.0
        self._trade_rate = WienerEma(smoother_rate, smoother_floor)
        self._returns: deque[float] = deque(maxlen=sharpe_episodes)

    def update(self, trade_rate: float, returns: Sequence[float]) -> None:
        excess_rate = self._trade_rate.update(trade_rate) - self.trade_rate_target
        self.threshold = float(np.clip(self.threshold + self.threshold_gain * excess_rate, 0.5, 1))
        self._returns.extend(returns)
        deviation = np.std(self._returns, ddof=1) if len(self._returns) > 1 else 0
        if deviation > 0:
            excess_sharpe = np.mean(self._returns) / deviation - self.sharpe_target
            self.attenuation = float(
                np.clip(self.attenuation + self.attenuation_gain * excess_sharpe, 0.1, 1)
            )

    def summary(self) -> dict[str, Any]:
        return {
            "trade_rate_target": self.trade_rate_target,
            "final_stacker_threshold": self.threshold,
            "final_trade_rate_observed_ema": self._trade_rate.mean,
            "final_stacker_kelly_attenuation": self.attenuation,
        }
