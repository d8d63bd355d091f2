"""Quotes that are best for a Brownian mid, and fills that grow rarer with depth. They know no queues."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foxrl.contracts.quoter import Calibration, Maker, Quote, Standing


class _ClosedForm:
    def choices(self, maker: Maker) -> Mapping[str, Sequence[Any]] | None:
        """The risk aversion is in units of the calibrated decay, so that one grid suits any tick."""
        return {"aversion": (0.01, 1e-4, 0.001, 0.1, 1, 10)} if maker.calibration else None

    def quote(self, maker: Maker, now: Standing, side: int, aversion: float) -> Quote:
        assert maker.calibration
        gamma = aversion * maker.calibration.decay
        depth = self.depth(maker.calibration, gamma, side * now.position, maker.steps - now.step)
        return Quote(np.floor(now.spread_ticks / 2 - depth).astype(np.int64))

    def depth(self, calibration: Calibration, gamma: float, position: Any, time_left: float) -> Any:
        """Of the bid, in ticks from the mid. The ask's is that of the opposite position."""
        raise NotImplementedError


class AvellanedaStoikov(_ClosedForm):
    """Avellaneda and Stoikov (2008)."""

    def depth(self, calibration: Calibration, gamma: float, position: Any, time_left: float) -> Any:
        risk = gamma * calibration.volatility**2 * time_left
        return _riskless_depth(calibration, gamma) + (position + 0.5) * risk


class Glft(_ClosedForm):
    """Guéant, Lehalle and Fernandez-Tapia (2013), far from any deadline."""

    def depth(self, calibration: Calibration, gamma: float, position: Any, time_left: float) -> Any:
        volatility, arrivals, decay = calibration
        growth = (1 + gamma / decay) ** (1 + decay / gamma)
        risk = volatility * np.sqrt(gamma / (2 * decay * arrivals) * growth)
        return _riskless_depth(calibration, gamma) + (position + 0.5) * risk


def _riskless_depth(calibration: Calibration, gamma: float) -> float:
    return float(np.log1p(gamma / calibration.decay) / gamma)
