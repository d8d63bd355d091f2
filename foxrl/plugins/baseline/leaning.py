"""Rules that lean the way of a signal. Each plays in every task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from foxrl.contracts.baseline import Orders, Parent, Situation
from foxrl.contracts.commands import OrderCode
from foxrl.contracts.quoter import Maker, Quote, Standing
from foxrl.contracts.seen import Background, Prices
from foxrl.contracts.trader import TradingTerms
from foxrl.plugins.baseline.quoting import Band
from foxrl.plugins.baseline.resting import Choices, pegged

# All but the span, which picks the signal.
_ARRAYS = (
    *("weight", "takes", "takes_late", "ticks", "retreats", "backs_off"),
    *("least_edge", "band", "times_the_cost", "exits"),
)


class _Leaning(ABC):
    """Its lean is how far above the mid it takes the fair price to be."""

    weights: Sequence[float]

    @abstractmethod
    def spans(self, background: Background) -> Sequence[int]: ...

    @abstractmethod
    def signal(self, prices: Prices, span: int) -> Any: ...

    def choices(self, known: Parent | Maker | TradingTerms) -> Choices:
        if not (spans := self.spans(known.background)):
            return None
        if isinstance(known, TradingTerms):
            return {"span": spans, "times_the_cost": (1, 0.25, 0.5, 2, 4, np.inf), "exits": (False, True)}
        lean = {"span": spans, "weight": self.weights}
        if isinstance(known, Maker):
            return {"least_edge": (0.25, 0, 0.5, 0.75, 1, 1.5), **lean, **Band().choices(known)}
        # These two are in usual spreads, so that one grid suits any tick.
        taking = {"takes": (0.25, 0, 0.5, 0.75, 1, -0.25, -1), "takes_late": (0.75, 0, 0.25, 1.5)}
        resting = {"ticks": (1, 0, 2), "retreats": (True, False), "backs_off": (False, True)}
        return {**taking, **lean, **(resting if known.can_rest else {})}

    def orders(
        self,
        parent: Parent,
        now: Situation,
        span: int,
        weight: float,
        takes: float,
        takes_late: float,
        ticks: int = 0,
        retreats: bool = True,
        backs_off: bool = False,
    ) -> Orders:
        """Takes the ask while that is near the fair price, and is less particular towards the deadline."""
        lean, gone = weight * self.signal(now.prices, span), (now.step + 1) / parent.steps
        widest = 2 * lean + parent.background.usual_spread_ticks * (takes + takes_late * gone**5)
        if not parent.can_rest:
            return Orders(cross=now.lots_left * ((now.spread_ticks <= widest) & ~now.is_in_flight))
        ahead = np.maximum(ticks, np.floor(lean - now.spread_ticks / 2))
        at_most_fair = np.minimum(ahead, np.floor(lean + now.spread_ticks / 2))
        ahead = np.where(backs_off, at_most_fair, ahead)
        return pegged(now, now.lots_left, ahead, retreats=retreats, takes_spread=widest)

    def quote(
        self, maker: Maker, now: Standing, side: int, span: int, weight: float, least_edge: float, **band: Any
    ) -> Quote:
        """Quotes a side only while its touch is so many spreads better than the fair price."""
        edge = now.spread_ticks / 2 + side * weight * self.signal(now.prices, span)
        ticks, is_on = Band().quote(maker, now, side, **band)
        return Quote(ticks, is_on & (edge >= least_edge * now.spread_ticks))

    def trade(self, terms: TradingTerms, now: Standing, span: int, times_the_cost: float, exits: bool) -> Any:
        """Crosses while the lean is worth the cost. If it `exits`, it closes once the lean is against it."""
        lean = self.signal(now.prices, span)
        otherwise = np.where(exits & (lean * now.position < 0), OrderCode.FLATTEN, OrderCode.WAIT)
        is_worth_it = np.abs(lean) > times_the_cost * (now.spread_ticks / 2 + terms.fee_ticks)
        return np.where(is_worth_it, np.where(lean > 0, OrderCode.BUY, OrderCode.SELL), otherwise)


class LastTrade(_Leaning):
    """The mid tends to follow the last trades' price, most of all where the spread is wide."""

    weights, takes_arrays = (0.8, 0.4, 1.2, 2), _ARRAYS

    def spans(self, background: Background) -> Sequence[int]:
        return background.trade_memories

    def signal(self, prices: Prices, span: int) -> Any:
        return prices.last_trades(span)


class OnForecast(_Leaning):
    weights, takes_arrays = (1, 0.5, 2, 4), _ARRAYS

    def spans(self, background: Background) -> Sequence[int]:
        return background.forecast_steps

    def signal(self, prices: Prices, span: int) -> Any:
        return prices.forecast(span)
