"""Rules that never look at the market."""

from typing import Any

import numpy as np

from foxrl.contracts.commands import OrderCode
from foxrl.contracts.quoter import Standing
from foxrl.contracts.trader import TradingTerms
from foxrl.plugins.baseline.resting import Choices


class Constant:
    """Takes one of the policy's own actions at every step, in any task."""

    takes_arrays = ("place",)

    def choices(self, known: Any) -> Choices:
        return {"place": range(known.background.actions)}

    def action(self, known: Any, now: Any, place: int) -> int:
        return place


class Long:
    def choices(self, terms: TradingTerms) -> Choices:
        return {}

    def trade(self, terms: TradingTerms, now: Standing) -> Any:
        return np.where(now.position == 0, OrderCode.BUY, OrderCode.WAIT)
