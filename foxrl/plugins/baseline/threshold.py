"""The baseline `rule`, which crosses the spread while a signal is past a threshold."""

from typing import Any

import numpy as np

from foxrl.contracts.baseline import Orders, Parent, Situation
from foxrl.contracts.commands import OrderCode
from foxrl.contracts.quoter import Standing
from foxrl.contracts.trader import TradingTerms
from foxrl.plugins.baseline.resting import Choices, pegged


class Threshold:
    takes_arrays = ("threshold", "imbalance_limit")

    def choices(self, known: Parent | TradingTerms) -> Choices:
        if isinstance(known, TradingTerms):
            return {"threshold": (np.inf, *known.signal_strengths)}
        limits = (np.inf, 0.97, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5)
        return {"imbalance_limit": limits} if known.can_rest else None

    def orders(self, parent: Parent, now: Situation, imbalance_limit: float) -> Orders:
        """Crosses while our own side holds most of the touch, since the price is then about to move away."""
        crossing = parent.child_lots * (now.own_share > imbalance_limit)
        return pegged(now, parent.child_lots)._replace(cross=crossing)

    def trade(self, terms: TradingTerms, now: Standing, threshold: float) -> Any:
        """Buys above the threshold and sells below its negative, as far as the position limit allows."""
        signal = now.inputs["alpha_logit"] if terms.has_alpha else now.bid_share - 0.5
        return np.where(
            signal > threshold, OrderCode.BUY, np.where(signal < -threshold, OrderCode.SELL, OrderCode.WAIT)
        )
